//! The constants and predefined handles of each family, read from `constants/`.

use crate::family::Family;

/// One line of `constants/handles.txt` or `constants/integers.txt`.
#[derive(Clone, Debug)]
pub struct Constant {
    pub name: &'static str,
    /// Its section: a kind of parameter, or `flavor`, `model` or `limit`.
    pub kind: &'static str,
    columns: [&'static str; 3],
}

pub fn handles() -> Vec<Constant> {
    read(include_str!("../constants/handles.txt"))
}

pub fn integers() -> Vec<Constant> {
    read(include_str!("../constants/integers.txt"))
}

fn read(text: &'static str) -> Vec<Constant> {
    let mut kind = "";
    let mut constants = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [section] => kind = section.trim_matches(['[', ']']),
            [name, standard, mpich, openmpi] => {
                constants.push(Constant { name, kind, columns: [standard, mpich, openmpi] })
            }
            _ => panic!("constants: a name and three values were expected in: {line}"),
        }
    }
    constants
}

impl Constant {
    /// Its value in a family that has it. For Open MPI's handles, which are objects, this is the Fortran value.
    pub fn value(&self, family: Family) -> Option<i64> {
        let text = self.columns[family as usize].rsplit('=').next()?.trim_matches(['(', ')']);
        text.strip_prefix("0x").map_or(text.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok())
    }

    /// The value that the engine sees.
    pub fn standard(&self) -> i64 {
        self.value(Family::Standard).unwrap_or_else(|| panic!("constants: {} needs a standard value", self.name))
    }

    /// Whether MPI 5.0 has it.
    pub fn is_standard(&self) -> bool {
        !self.columns[Family::Standard as usize].starts_with('(')
    }

    /// The symbol whose address is this handle in Open MPI.
    pub fn object(&self) -> Option<&'static str> {
        self.columns[Family::OpenMpi as usize].split('=').next().filter(|symbol| symbol.starts_with("ompi_"))
    }
}
