//! btl shm as a plugin.

weft_plugin_api::export_plugin!(btl, weft_btl_shm::MANIFEST, weft_btl_shm::Shm::open);
