//! The rules of a file layer. Each runs in a temporary folder, with the ranks on one host and then on several.

mod bench;

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use weft_plugin_api::io::{IoResult, IoV1, View};
use weft_plugin_api::{RNone, RSome, Result};

use self::bench::{Bench, Creation, Part, RANKS, checked, every_third};
use crate::{Rule, leaks, pattern};

pub type Opener = dyn Fn() -> Result<IoV1>;

pub const RULES: &[Rule<Opener>] = &[
    Rule { name: "delivery", promise: "what one rank writes, another reads, up to the end", check: delivery },
    Rule { name: "order", promise: "a later write replaces an earlier one, and nothing else", check: order },
    Rule {
        name: "views",
        promise: "a view with holes reaches only its own bytes",
        check: |open| interleave(open, false),
    },
    Rule { name: "collective", promise: "collective accesses keep in step", check: |open| interleave(open, true) },
    Rule { name: "size", promise: "resizing cuts or extends, and reserving never shrinks", check: size },
    Rule { name: "pointer", promise: "the ranks share one pointer", check: pointer },
    Rule { name: "reopen", promise: "a file lasts from its creation to its deletion", check: reopen },
    Rule {
        name: "leaks",
        promise: "closing frees memory, descriptors and threads",
        check: |open| leaks::check(|| pointer(open)),
    },
];

const WHOLE: View = View { displacement: 0, layout: RNone };

fn in_each_placement(open: &Opener, work: impl Fn(&[IoV1], &Path, bool) -> Result<()>) -> Result<()> {
    [true, false].into_iter().try_for_each(|one_host| {
        let modules: Vec<IoV1> = (0..RANKS).map(|_| open()).collect::<Result<_>>()?;
        work(&modules, &tempfile::tempdir()?.path().join("a file"), one_host)
    })
}

fn on_new_file(open: &Opener, work: impl Fn(&mut Bench) -> Result<()>) -> Result<()> {
    in_each_placement(open, |modules, path, one_host| {
        let mut bench = checked(Bench::open(modules, path, Creation::IfAbsent, one_host))?;
        work(&mut bench)?;
        bench.on_every_rank(|file| file.close())
    })
}

/// Also makes the bytes visible to the other ranks.
fn write(bench: &mut Bench, rank: usize, at: u64, bytes: &[u8]) -> Result<()> {
    let moved = checked(bench.files[rank].access(&Part::new(true, WHOLE, at, bytes, at % 2 == 1)?.access))?;
    ensure!(moved == bytes.len() as u64, "a write of {} bytes moved {moved}", bytes.len());
    bench.on_every_rank(|file| file.sync())
}

/// Asks for more than there is.
fn expect_contents(bench: &mut Bench, expected: &[u8]) -> Result<()> {
    for (rank, file) in bench.files.iter_mut().enumerate() {
        let part = Part::new(false, WHOLE, 0, &vec![0; expected.len() + 100], rank == 1)?;
        let (moved, size) = (checked(file.access(&part.access))?, checked(file.size())?);
        let len = expected.len() as u64;
        ensure!(moved == len && size == len, "of {len} bytes, rank {rank} read {moved} and saw a size of {size}");
        ensure!(part.into_bytes(moved) == expected, "rank {rank} read other bytes than were written");
    }
    Ok(())
}

fn delivery(open: &Opener) -> Result<()> {
    on_new_file(open, |bench| {
        let mut contents = Vec::new();
        [0, 1, 4096, 300_001].into_iter().try_for_each(|len| {
            write(bench, len % RANKS, contents.len() as u64, &pattern(len, len))?;
            contents.extend(pattern(len, len));
            expect_contents(bench, &contents)
        })
    })
}

fn order(open: &Opener) -> Result<()> {
    on_new_file(open, |bench| {
        let mut contents = pattern(0, 5000);
        write(bench, 0, 0, &contents)?;
        for (rank, at) in [(1, 101), (2, 150)] {
            contents[at..at + 200].copy_from_slice(&pattern(rank, 200));
            write(bench, rank, at as u64, &pattern(rank, 200))?;
        }
        expect_contents(bench, &contents)
    })
}

/// Each rank owns every third block.
fn interleave(open: &Opener, collective: bool) -> Result<()> {
    [(40, 300), (9000, 5)].into_iter().try_for_each(|(block, blocks)| {
        let share = |rank| pattern(rank, block * blocks);
        let layout = every_third(block)?.layout();
        let transfer = |bench: &mut Bench, writes| -> Result<()> {
            let view = |rank| View { displacement: (rank * block) as i64, layout: RSome(layout.clone()) };
            let parts = (0..RANKS).map(|rank| Part::new(writes, view(rank), 0, &share(rank), rank == 1));
            let parts: Vec<Part> = parts.collect::<Result<_>>()?;
            let moved: Vec<u64> = match collective {
                true => bench.together(&parts)?,
                false => bench
                    .files
                    .iter_mut()
                    .zip(&parts)
                    .map(|(file, part)| checked(file.access(&part.access)))
                    .collect::<Result<_>>()?,
            };
            for (rank, part) in parts.into_iter().enumerate() {
                ensure!(part.into_bytes(moved[rank]) == share(rank), "rank {rank} moved other bytes than its view has");
            }
            bench.on_every_rank(|file| file.sync())
        };
        let shares: Vec<Vec<u8>> = (0..RANKS).map(share).collect();
        let woven = (0..blocks).flat_map(|at| shares.iter().flat_map(move |share| &share[at * block..][..block]));
        let woven: Vec<u8> = woven.copied().collect();
        on_new_file(open, |bench| {
            transfer(bench, true)?;
            expect_contents(bench, &woven)?;
            transfer(bench, false)
        })
    })
}

fn size(open: &Opener) -> Result<()> {
    on_new_file(open, |bench| {
        write(bench, 0, 0, &pattern(0, 100_000))?;
        for (size, reserve) in [(70_000, false), (10, true)] {
            bench.on_every_rank(|file| file.resize(size, reserve))?;
            expect_contents(bench, &pattern(0, 70_000))?;
        }
        for (size, reserve) in [(80_000, false), (200_000, true)] {
            bench.on_every_rank(|file| file.resize(size, reserve))?;
            let seen = checked(bench.files[1].size())?;
            ensure!(seen == size, "the size is {seen} after growing to {size}");
        }
        Ok(())
    })
}

fn pointer(open: &Opener) -> Result<()> {
    on_new_file(open, |bench| {
        for mut expected in [0, 500] {
            for file in &mut bench.files {
                let found = checked(file.advance_shared(7))?;
                ensure!(found == expected, "the pointer is at {found} and not at {expected}");
                expected += 7;
            }
            bench.files.iter_mut().for_each(|file| file.set_shared(500));
        }
        Ok(())
    })
}

fn expect_fault<T>(result: IoResult<T>, expected: ErrorKind, action: &str) -> Result<()> {
    let found = result.into_result().err().map(|fault| std::io::Error::from_raw_os_error(fault.errno).kind());
    ensure!(found == Some(expected), "{action} gave {found:?} in place of the errno of {expected:?}");
    Ok(())
}

fn reopen(open: &Opener) -> Result<()> {
    in_each_placement(open, |modules, path, one_host| {
        let mut bench = checked(Bench::open(modules, path, Creation::Exclusive, one_host))?;
        write(&mut bench, 1, 0, &pattern(1, 3000))?;
        bench.on_every_rank(|file| file.close())?;

        let modules: Vec<IoV1> = (0..RANKS).map(|_| open()).collect::<Result<_>>()?;
        let again = |creation| Bench::open(&modules, path, creation, one_host);
        expect_fault(again(Creation::Exclusive), ErrorKind::AlreadyExists, "creating a file twice")?;
        let mut bench = checked(again(Creation::IfAbsent))?;
        expect_contents(&mut bench, &pattern(1, 3000))?;
        bench.on_every_rank(|file| file.close())?;
        checked(modules[0].delete(path.as_os_str().as_bytes().into()))?;
        expect_fault(again(Creation::Never), ErrorKind::NotFound, "opening a deleted file")
    })
}
