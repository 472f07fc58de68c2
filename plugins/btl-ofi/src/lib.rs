//! The ofi btl as a plugin.

weft_plugin_api::export_plugin!(btl, weft_btl_ofi::MANIFEST, weft_btl_ofi::Ofi::open);
