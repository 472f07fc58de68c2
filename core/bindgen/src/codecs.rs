//! Generates a face's translation of constants and handles: `decode::kind` gives the engine's value for C's, and
//! `encode::kind` the reverse. For the standard face nearly all of them do nothing.

use crate::constants::{self, Constant};
use crate::family::Family;
use crate::kind::{HANDLES, HandleKind};

/// The bodies of one kind's two functions of `value`.
struct Codec {
    kind: &'static str,
    forth: String,
    back: String,
}

pub fn generate(family: Family) -> String {
    let (integers, handles) = (constants::integers(), constants::handles());
    let sections = integers.chunk_by(|a, b| a.kind == b.kind).filter(|section| section[0].kind != "limit");
    let mut codecs: Vec<_> = sections.map(|section| integer_codec(family, section)).collect();
    let mut fortran = Vec::new();
    for kind in &HANDLES {
        let section: Vec<_> = handles.iter().filter(|handle| handle.kind == kind.name).cloned().collect();
        codecs.push(handle_codec(family, kind, &section));
        fortran.push(fortran_codec(family, kind, &section));
    }
    let swap = "swap(value, Abi::ALL_HANDLES, 1)".to_owned();
    codecs.push(Codec { kind: "t_pvar", forth: swap.clone(), back: swap });

    let mut code = modules("decode", "encode", &codecs) + &modules("to_fortran", "from_fortran", &fortran);
    let limits = integers.iter().filter(|c| c.name.starts_with("MPI_MAX_") || c.name.starts_with("MPI_F_"));
    let limits = limits.filter_map(|c| Some(format!("pub const {}: usize = {};\n", &c.name[4..], c.value(family)?)));
    code += &format!("pub mod limit {{\n{}}}\n", limits.collect::<String>());

    let named = integers.iter().chain(&handles).filter(|c| c.kind != "limit" && c.kind != "darg");
    let names: String = named.map(|c| format!("{} {} {}\n", c.kind, c.standard(), c.name)).collect();
    let arms: String = codecs.iter().map(|c| format!("{0:?} => decode::{0}(value),\n", c.kind)).collect();
    let encoders = ["rank", "tag", "error", "keyval", "flavor", "model", "order", "distribution", "darg", "t_safety"];
    let encoders = encoders.map(|kind| {
        format!("const {}: Codec = Codec {{ decode: decode::{kind}, encode: encode::{kind} }};\n", kind.to_uppercase())
    });
    code += &format!(
        "impl Constants for Abi {{\nconst NAMES: &str = {names:?};\n{}\
         const STATUS: StatusLayout = StatusLayout {{ integers: limit::F_STATUS_SIZE, source: limit::F_SOURCE, \
         tag: limit::F_TAG, error: limit::F_ERROR }};\n\
         fn decode(kind: &str, value: i64) -> i64 {{ match kind {{\n{arms}_ => value }} }}\n}}\n",
        encoders.concat()
    );
    if family == Family::OpenMpi {
        code += &objects(&handles);
    }
    code
}

fn modules(forth: &str, back: &str, codecs: &[Codec]) -> String {
    let module = |name: &str, body: fn(&Codec) -> &String| {
        let function = |c: &Codec| format!("#[inline]\npub fn {}(value: i64) -> i64 {{ {} }}\n", c.kind, body(c));
        format!("pub mod {name} {{\nuse super::*;\n{}}}\n", codecs.iter().map(function).collect::<String>())
    };
    module(forth, |codec| &codec.forth) + &module(back, |codec| &codec.back)
}

/// A `match` of `value`, in which the first of several arms for one value counts.
fn lookup(arms: impl IntoIterator<Item = (i64, String)>, otherwise: &str) -> String {
    format!(
        "match value {{ {}{otherwise} }}",
        arms.into_iter().map(|(from, to)| format!("{from} => {to}, ")).collect::<String>()
    )
}

fn integer_codec(family: Family, section: &[Constant]) -> Codec {
    let kind = section[0].kind;
    let pairs: Vec<_> = section.iter().filter_map(|c| Some((c.value(family)?, c.standard()))).collect();
    let decoded = || pairs.iter().map(|&(own, standard)| (own, standard.to_string()));
    let encoded = || pairs.iter().map(|&(own, standard)| (standard, own.to_string()));
    // A number that means nothing here must not reach the engine as one of the standard's constants.
    let refused = || decoded().chain(section.iter().map(|c| (c.standard(), "UNKNOWN".to_owned())));
    let (forth, back) = match kind {
        // The standard's value is a valid block size in the other families.
        "darg" => {
            (format!("swap(value, {}, UNDEFINED)", pairs[0].0), format!("swap(value, {}, UNDEFINED)", pairs[0].0))
        }
        _ if family == Family::Standard => ("value".to_owned(), "value".to_owned()),
        "assert" | "amode" => {
            let reversed: Vec<_> = pairs.iter().map(|&(own, standard)| (standard, own)).collect();
            (format!("flags(value, &{pairs:?})"), format!("flags(value, &{reversed:?})"))
        }
        "rank" | "tag" => {
            let unless_plain = |lookup| format!("if value >= 0 {{ value }} else {{ {lookup} }}");
            (unless_plain(lookup(refused(), "_ => value")), unless_plain(lookup(encoded(), "_ => value")))
        }
        "keyval" | "view_offset" => (lookup(refused(), "_ => value"), lookup(encoded(), "_ => value")),
        "error" => {
            let last = constants::integers().into_iter().find(|c| c.name == "MPI_ERR_LASTCODE").expect("it is a limit");
            let shift = (last.value(family).unwrap_or(0) - last.standard()).max(0);
            let missing = section.iter().filter(|c| c.value(family).is_none()).map(|c| {
                let nearest = if c.name.starts_with("MPI_T_") { "MPI_T_ERR_INVALID" } else { "MPI_ERR_ARG" };
                let nearest = section.iter().find(|other| other.name == nearest).and_then(|other| other.value(family));
                (c.standard(), nearest.unwrap_or_default().to_string())
            });
            let added = last.standard();
            (
                lookup(refused(), &format!("{}.. => value - {shift}, _ => value", added + shift)),
                lookup(encoded().chain(missing), &format!("{added}..0x40000000 => value + {shift}, _ => value")),
            )
        }
        _ => (lookup(decoded(), "UNDEFINED => value, _ => UNKNOWN"), lookup(encoded(), "_ => UNDEFINED")),
    };
    Codec { kind, forth, back }
}

fn handle_codec(family: Family, kind: &HandleKind, section: &[Constant]) -> Codec {
    let pairs = || section.iter().filter_map(|c| Some((c.value(family)?, c.standard())));
    let (forth, back) = match family {
        Family::Standard => ("if value as u64 >> 32 == 0 { value } else { 0 }".to_owned(), "value".to_owned()),
        Family::Mpich => {
            let slow = lookup(pairs().map(|(own, standard)| (own, standard.to_string())), "_ => made_by_user(value)");
            let forth = match kind.name {
                "file" => slow,
                // Most of MPICH's datatypes differ in their lowest byte, which spares the hot path a search.
                "datatype" => {
                    let mut by_low_byte = [(0, 0); 128];
                    pairs()
                        .filter(|(own, _)| own >> 24 == 0x4c)
                        .for_each(|pair| by_low_byte[pair.0 as usize & 127] = pair);
                    format!(
                        "static BASIC: [(u32, u32); 128] = {by_low_byte:?};\nlet value = i64::from(value as u32);\n\
                         match BASIC[value as usize & 127] {{ (own, standard) if i64::from(own) == value => standard.into(), _ => {slow} }}"
                    )
                }
                _ => format!("let value = i64::from(value as u32); {slow}"),
            };
            (forth, lookup(pairs().map(|(own, standard)| (standard, own.to_string())), "_ => value"))
        }
        Family::OpenMpi => {
            let address = |c: &Constant| Some((c.standard(), format!("&raw const {} as i64", c.object()?)));
            ("objects::decode(value)".to_owned(), lookup(section.iter().filter_map(address), "_ => value"))
        }
    };
    Codec { kind: kind.name, forth, back }
}

/// From C's handle to Fortran's, and back. Only Open MPI's predefined handles differ between the two.
fn fortran_codec(family: Family, kind: &HandleKind, section: &[Constant]) -> Codec {
    let name = kind.name;
    let unsigned = "i64::from(value as u32)";
    let (forth, back) = if family == Family::OpenMpi {
        let pairs = || section.iter().filter_map(|c| Some((c.value(family)?, c.standard())));
        let to = lookup(pairs().map(|(own, standard)| (standard, own.to_string())), "0 => -1, _ => value");
        let from = lookup(
            pairs().map(|(own, standard)| (own, standard.to_string())),
            &format!("_ => made_by_user({unsigned})"),
        );
        (format!("let value = decode::{name}(value); {to}"), format!("encode::{name}({from})"))
    } else {
        ("value".to_owned(), unsigned.to_owned())
    };
    Codec { kind: name, forth, back }
}

/// Open MPI's predefined objects. Programs hold copies of them, so their sizes are part of the ABI.
fn objects(handles: &[Constant]) -> String {
    let (mut code, mut list) = (String::new(), String::new());
    for (handle, symbol) in handles.iter().filter_map(|handle| Some((handle, handle.object()?))) {
        let size = match handle.kind {
            "comm" | "datatype" | "win" | "session" => 512,
            "op" => 2048,
            "errhandler" => 1024,
            "file" => 1536,
            _ => 256,
        };
        code += &format!(
            "#[unsafe(no_mangle)]\npub static mut {symbol}: objects::Object<{size}> = objects::Object::BLANK;\n"
        );
        list += &format!("visit(&raw const {symbol} as usize, {});\n", handle.standard());
    }
    format!("{code}pub fn for_each_object(visit: &mut dyn FnMut(usize, u32)) {{\n{list}}}\n")
}
