//! The pml as a plugin.

weft_plugin_api::export_plugin!(pml, weft_pml::MANIFEST, weft_pml::Matcher::open);
