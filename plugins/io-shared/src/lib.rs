//! io shared as a plugin.

weft_plugin_api::export_plugin!(io, weft_io::SHARED_MANIFEST, weft_io::Component::shared);
