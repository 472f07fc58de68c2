//! Guards the small-message path with a count of instructions, which does not depend on the machine's load.

use weft_tests::{Run, compile_with, mpirun, scratch};

const MESSAGES: u64 = 100;
/// For a send, and for a receive with its share of the wait, in a release build.
const MOST: [u64; 2] = [430, 960];

#[test]
fn a_short_message_takes_few_instructions() {
    let folder = scratch();
    let callgrind =
        ["valgrind", "-q", "--tool=callgrind", "--toggle-collect=counted", "--callgrind-out-file=%q{PMI_RANK}.out"];
    let program = compile_with("speed/small_messages.c", &["-O2", "-Wl,-z,now"]);
    mpirun(2).args(callgrind).arg(program).current_dir(&folder).run().success();
    for (rank, most) in MOST.into_iter().enumerate() {
        let counts = std::fs::read_to_string(folder.path().join(format!("{rank}.out"))).unwrap();
        let total: u64 = counts.lines().find_map(|line| line.strip_prefix("summary: ")?.parse().ok()).unwrap();
        assert!((50..=most).contains(&(total / MESSAGES)), "rank {rank} takes {} for each message", total / MESSAGES);
    }
}
