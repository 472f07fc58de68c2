//! The tcp btl as a plugin.

weft_plugin_api::export_plugin!(btl, weft_btl_tcp::MANIFEST, weft_btl_tcp::Tcp::open);
