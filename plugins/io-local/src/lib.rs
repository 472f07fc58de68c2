//! io local as a plugin.

weft_plugin_api::export_plugin!(io, weft_io::LOCAL_MANIFEST, weft_io::Component::local);
