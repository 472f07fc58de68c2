//! The predefined error classes.

/// What a call returns: a class, or a code that the user added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ErrorCode(pub i32);

impl ErrorCode {
    pub const SUCCESS: Self = Self(0);
    /// In a status: the user's `MPI_ERROR` field is to be left alone.
    pub const UNSET: Self = Self(i32::MIN);
    /// The user's classes and codes lie above this.
    pub const LAST: Self = Self(0x3fff);
}

impl From<Class> for ErrorCode {
    fn from(class: Class) -> Self {
        Self(class as i32)
    }
}

macro_rules! classes {
    ($($class:ident = $value:literal, $name:literal, $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum Class { $($class = $value,)* }

        impl Class {
            pub fn of(code: ErrorCode) -> Option<Self> {
                match code.0 { $($value => Some(Self::$class),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$class => $name,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$class => $meaning,)* }
            }
        }
    };
}

classes! {
    Success = 0, "MPI_SUCCESS", "no error";
    Buffer = 1, "MPI_ERR_BUFFER", "invalid buffer";
    Count = 2, "MPI_ERR_COUNT", "invalid count";
    Type = 3, "MPI_ERR_TYPE", "invalid datatype";
    Tag = 4, "MPI_ERR_TAG", "invalid tag";
    Comm = 5, "MPI_ERR_COMM", "invalid communicator";
    Rank = 6, "MPI_ERR_RANK", "invalid rank";
    Request = 7, "MPI_ERR_REQUEST", "invalid request";
    Root = 8, "MPI_ERR_ROOT", "invalid root";
    Group = 9, "MPI_ERR_GROUP", "invalid group";
    Op = 10, "MPI_ERR_OP", "invalid operation";
    Topology = 11, "MPI_ERR_TOPOLOGY", "invalid topology";
    Dims = 12, "MPI_ERR_DIMS", "invalid dimensions";
    Arg = 13, "MPI_ERR_ARG", "invalid argument";
    Unknown = 14, "MPI_ERR_UNKNOWN", "unknown error";
    Truncate = 15, "MPI_ERR_TRUNCATE", "the message is longer than the buffer";
    Other = 16, "MPI_ERR_OTHER", "error of no other class";
    Intern = 17, "MPI_ERR_INTERN", "fault inside the library";
    Pending = 18, "MPI_ERR_PENDING", "the request is still pending";
    InStatus = 19, "MPI_ERR_IN_STATUS", "the error codes are in the statuses";
    Access = 20, "MPI_ERR_ACCESS", "permission denied";
    Amode = 21, "MPI_ERR_AMODE", "invalid access mode";
    Assert = 22, "MPI_ERR_ASSERT", "invalid assertion";
    BadFile = 23, "MPI_ERR_BAD_FILE", "invalid file name";
    Base = 24, "MPI_ERR_BASE", "invalid base address";
    Conversion = 25, "MPI_ERR_CONVERSION", "a conversion function failed";
    Disp = 26, "MPI_ERR_DISP", "invalid displacement";
    DupDatarep = 27, "MPI_ERR_DUP_DATAREP", "the data representation is already defined";
    FileExists = 28, "MPI_ERR_FILE_EXISTS", "the file exists";
    FileInUse = 29, "MPI_ERR_FILE_IN_USE", "the file is in use";
    File = 30, "MPI_ERR_FILE", "invalid file handle";
    InfoKey = 31, "MPI_ERR_INFO_KEY", "invalid info key";
    InfoNokey = 32, "MPI_ERR_INFO_NOKEY", "no such info key";
    InfoValue = 33, "MPI_ERR_INFO_VALUE", "invalid info value";
    Info = 34, "MPI_ERR_INFO", "invalid info object";
    Io = 35, "MPI_ERR_IO", "input or output failed";
    Keyval = 36, "MPI_ERR_KEYVAL", "invalid attribute key";
    Locktype = 37, "MPI_ERR_LOCKTYPE", "invalid lock type";
    Name = 38, "MPI_ERR_NAME", "no such service name";
    NoMem = 39, "MPI_ERR_NO_MEM", "out of memory";
    NotSame = 40, "MPI_ERR_NOT_SAME", "the ranks of a collective call disagree";
    NoSpace = 41, "MPI_ERR_NO_SPACE", "no space left";
    NoSuchFile = 42, "MPI_ERR_NO_SUCH_FILE", "no such file";
    Port = 43, "MPI_ERR_PORT", "invalid port name";
    Quota = 44, "MPI_ERR_QUOTA", "quota exceeded";
    ReadOnly = 45, "MPI_ERR_READ_ONLY", "the file is read-only";
    RmaAttach = 46, "MPI_ERR_RMA_ATTACH", "the memory cannot be attached";
    RmaConflict = 47, "MPI_ERR_RMA_CONFLICT", "conflicting accesses to a window";
    RmaRange = 48, "MPI_ERR_RMA_RANGE", "access outside the window";
    RmaShared = 49, "MPI_ERR_RMA_SHARED", "the memory cannot be shared";
    RmaSync = 50, "MPI_ERR_RMA_SYNC", "wrong synchronisation of one-sided calls";
    Service = 51, "MPI_ERR_SERVICE", "the service is not published";
    Size = 52, "MPI_ERR_SIZE", "invalid size";
    Spawn = 53, "MPI_ERR_SPAWN", "the processes could not be started";
    UnsupportedDatarep = 54, "MPI_ERR_UNSUPPORTED_DATAREP", "unsupported data representation";
    UnsupportedOperation = 55, "MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation";
    Win = 56, "MPI_ERR_WIN", "invalid window";
    RmaFlavor = 57, "MPI_ERR_RMA_FLAVOR", "the window is of the wrong flavour";
    ProcAborted = 58, "MPI_ERR_PROC_ABORTED", "a peer has ended";
    ValueTooLarge = 59, "MPI_ERR_VALUE_TOO_LARGE", "the value is too large to store";
    Session = 60, "MPI_ERR_SESSION", "invalid session";
    Errhandler = 61, "MPI_ERR_ERRHANDLER", "invalid error handler";
    Abi = 62, "MPI_ERR_ABI", "conflicting ABI settings";
    ToolCannotInit = 1001, "MPI_T_ERR_CANNOT_INIT", "the tool interface cannot be initialised";
    ToolNotAccessible = 1002, "MPI_T_ERR_NOT_ACCESSIBLE", "not accessible now";
    ToolNotInitialized = 1003, "MPI_T_ERR_NOT_INITIALIZED", "the tool interface is not initialised";
    ToolNotSupported = 1004, "MPI_T_ERR_NOT_SUPPORTED", "not supported";
    ToolMemory = 1005, "MPI_T_ERR_MEMORY", "out of memory";
    ToolInvalid = 1006, "MPI_T_ERR_INVALID", "invalid use of the tool interface";
    ToolInvalidIndex = 1007, "MPI_T_ERR_INVALID_INDEX", "invalid index";
    ToolInvalidItem = 1008, "MPI_T_ERR_INVALID_ITEM", "invalid item";
    ToolInvalidSession = 1009, "MPI_T_ERR_INVALID_SESSION", "invalid performance session";
    ToolInvalidHandle = 1010, "MPI_T_ERR_INVALID_HANDLE", "invalid handle";
    ToolInvalidName = 1011, "MPI_T_ERR_INVALID_NAME", "no variable or category has this name";
    ToolOutOfHandles = 1012, "MPI_T_ERR_OUT_OF_HANDLES", "no handles left";
    ToolOutOfSessions = 1013, "MPI_T_ERR_OUT_OF_SESSIONS", "no performance sessions left";
    ToolCvarSetNotNow = 1014, "MPI_T_ERR_CVAR_SET_NOT_NOW", "the variable cannot be set now";
    ToolCvarSetNever = 1015, "MPI_T_ERR_CVAR_SET_NEVER", "the variable cannot be set";
    ToolPvarNoWrite = 1016, "MPI_T_ERR_PVAR_NO_WRITE", "the variable cannot be written";
    ToolPvarNoStartstop = 1017, "MPI_T_ERR_PVAR_NO_STARTSTOP", "the variable cannot be started or stopped";
    ToolPvarNoAtomic = 1018, "MPI_T_ERR_PVAR_NO_ATOMIC", "the variable cannot be read and reset at once";
    LastCode = 0x3fff, "MPI_ERR_LASTCODE", "the last predefined code";
}
