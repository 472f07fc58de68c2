//! btl self as a plugin.

weft_plugin_api::export_plugin!(btl, weft_btl_self::MANIFEST, weft_btl_self::Loopback::open);
