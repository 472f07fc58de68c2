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

    /// The names that programs link for the C interface. The first is the face's soname.
    pub fn sonames(self) -> &'static [&'static str] {
        match self {
            Family::Standard => &["libmpi_abi.so.1"],
            Family::Mpich => &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"],
            Family::OpenMpi => &["libmpi.so.40"],
        }
    }
}
