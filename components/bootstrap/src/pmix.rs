//! PMIx, as Open MPI's `mpirun` and `srun --mpi=pmix` serve it. Its library is loaded only then, and is used only while
//! the job starts. The declarations follow `pmix_common.h`, where they are the same from version 3 to 6.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::guest::{Launcher, Place};

const KEY: &CStr = c"weft.job";
const WHOLE_JOB: u32 = u32::MAX - 1;
const GLOBAL_SCOPE: u8 = 3;
const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;

#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [c_char; 256],
    rank: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
union Data {
    flag: bool,
    string: *const c_char,
    uint32: u32,
    largest: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

struct Functions {
    init: unsafe extern "C" fn(*mut Proc, *const Info, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
}

pub struct Pmix {
    call: Functions,
    me: Proc,
    place: Place,
}

impl Functions {
    fn load() -> Result<Self, libloading::Error> {
        // Open MPI says where its own copy is, which is sure to suit its server.
        let beside_open_mpi = std::env::var("OMPI_LIBDIR_LOC").map(|folder| format!("{folder}/libpmix.so.2"));
        let file = beside_open_mpi.ok().filter(|file| std::fs::exists(file).unwrap_or(false));
        // SAFETY: the library is never unloaded, and each function has the type that PMIx declares.
        unsafe {
            let library = Box::leak(Box::new(Library::new(file.as_deref().unwrap_or("libpmix.so.2"))?));
            Ok(Self {
                init: *library.get(b"PMIx_Init")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                describe: *library.get(b"PMIx_Error_string")?,
            })
        }
    }

    fn check(&self, name: &str, status: c_int) -> io::Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any status.
        let words = unsafe { CStr::from_ptr((self.describe)(status)) };
        Err(io::Error::other(format!("{name} failed: {}", words.to_string_lossy())))
    }

    fn get(&self, owner: Proc, key: &CStr, kind: u16) -> io::Result<Data> {
        let mut found: *mut Value = null_mut();
        // SAFETY: on success `found` is a value from malloc, which is ours to free.
        let value = unsafe {
            self.check("PMIx_Get", (self.get)(&owner, key.as_ptr(), null(), 0, &mut found))?;
            let value = found.as_ref().copied();
            libc::free(found.cast());
            value
        };
        let value = value.filter(|value| value.kind == kind);
        value.map(|value| value.data).ok_or_else(|| io::Error::other(format!("{key:?} has an unexpected type")))
    }

    fn get_number(&self, owner: Proc, key: &CStr) -> io::Result<u32> {
        // SAFETY: `get` has checked the kind.
        self.get(owner, key, UINT32).map(|data| unsafe { data.uint32 })
    }
}

impl Pmix {
    pub fn is_offered() -> bool {
        std::env::var_os("PMIX_NAMESPACE").is_some() && std::env::var_os("PMIX_RANK").is_some()
    }

    pub fn open() -> io::Result<Self> {
        let advice = "install it (Debian's libpmix2), or use srun --mpi=pmi2 or Weft's mpirun";
        let call = Functions::load().map_err(|error| io::Error::other(format!("{error}\n  {advice}")))?;
        let mut me = Proc { namespace: [0; 256], rank: 0 };
        // SAFETY: `me` is writable, and there are no directives.
        call.check("PMIx_Init", unsafe { (call.init)(&mut me, null(), 0) })?;
        let size = call.get_number(Proc { rank: WHOLE_JOB, ..me }, c"pmix.job.size")?;
        // Only Open MPI runs several programs as a job, and asking another server could wait for a timeout.
        let several = std::env::var("OMPI_NUM_APP_CTX").is_ok_and(|count| count != "1");
        let app_number = if several { call.get_number(me, c"pmix.appnum")? } else { 0 };
        Ok(Self { call, me, place: Place { rank: me.rank, size, app_number, take_leave: |_| {} } })
    }
}

impl Launcher for Pmix {
    fn place(&self) -> Place {
        self.place
    }

    fn broadcast(&mut self, value: Option<&str>) -> io::Result<String> {
        let call = &self.call;
        let mut collect = Info { key: [0; 512], flags: 0, value: Value { kind: BOOL, data: Data { flag: true } } };
        collect.key[..12].copy_from_slice(b"pmix.collect");
        // SAFETY: the library copies what it is given, and the string that it gives is from malloc and ours to free.
        unsafe {
            if let Some(text) = value.map(CString::new).transpose()? {
                let mut value = Value { kind: STRING, data: Data { string: text.as_ptr() } };
                call.check("PMIx_Put", (call.put)(GLOBAL_SCOPE, KEY.as_ptr(), &mut value))?;
            }
            call.check("PMIx_Commit", (call.commit)())?;
            call.check("PMIx_Fence", (call.fence)(&Proc { rank: WHOLE_JOB, ..self.me }, 1, &collect, 1))?;
            let string = call.get(Proc { rank: 0, ..self.me }, KEY, STRING)?.string;
            let text = string.as_ref().map(|first| CStr::from_ptr(first).to_string_lossy().into_owned());
            libc::free(string as *mut c_void);
            call.check("PMIx_Finalize", (call.finalize)(null(), 0))?;
            Ok(text.unwrap_or_default())
        }
    }
}
