//! The three families of C ABI, and the names under which programs ask for them.

/// A C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Standard,
    Mpich,
    OpenMpi,
}

pub const FAMILIES: [Family; 3] = [Family::Standard, Family::Mpich, Family::OpenMpi];

impl Family {
    /// What users call the family.
    pub fn title(self) -> &'static str {
        match self {
            Family::Standard => "standard",
            Family::Mpich => "MPICH",
            Family::OpenMpi => "Open MPI",
        }
    }

    /// The file that cargo builds for the face.
    pub fn file(self) -> &'static str {
        match self {
            Family::Standard => "libmpi_abi.so",
            Family::Mpich => "libweft_mpich.so",
            Family::OpenMpi => "libweft_openmpi.so",
        }
    }

    /// The names that programs link, and that the face answers to. The first is the face's soname.
    pub fn sonames(self) -> &'static [&'static str] {
        match self {
            Family::Standard => &["libmpi_abi.so.1"],
            Family::Mpich => &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"],
            Family::OpenMpi => &["libmpi.so.40", "libmpi_cxx.so.40"],
        }
    }

    /// The names of the family's Fortran libraries. The face has their entry points itself.
    pub fn fortran_sonames(self) -> &'static [&'static str] {
        match self {
            Family::Standard => &[],
            Family::Mpich => &["libmpifort.so.12", "libmpichfort.so.12", "libmpifort.so.0"],
            Family::OpenMpi => &["libmpi_mpifh.so.40", "libmpi_usempif08.so.40", "libmpi_usempi_ignore_tkr.so.40"],
        }
    }

    /// The names of the family's C++ library, which works on top of the face. Where it is not installed the face
    /// stands in for it, since most C++ programs link it and then call only C's functions.
    pub fn last_resort_sonames(self) -> &'static [&'static str] {
        match self {
            Family::Mpich => &["libmpicxx.so.12", "libmpichcxx.so.12", "libmpicxx.so.0"],
            _ => &[],
        }
    }
}
