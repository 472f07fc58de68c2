//! Who a simulated rank is.

use weft_plugin_api::{Identity, ProcessName};

pub fn identity(rank: u32, size: u32) -> Identity {
    let (me, host_name) = (ProcessName { job: 1, rank }, "localhost".into());
    Identity { me, epoch: 1, job_size: size, local_size: size, crowded: false, asked: true, host_name, secret: [7; 16] }
}
