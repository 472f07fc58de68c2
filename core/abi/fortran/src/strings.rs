//! Fortran's strings, which are padded with blanks, and whose lengths follow all other arguments.

/// More than any `MPI_MAX_` limit of any face.
const LONGEST: usize = 8192;
/// No string that a call returns starts with this byte, since it is not UTF-8.
const UNTOUCHED: u8 = 0xff;

/// A C string.
pub struct Text(Vec<u8>);

impl Text {
    /// Without blanks at its end.
    pub unsafe fn name(address: usize, len: usize) -> Self {
        let bytes = if len == 0 { &[] } else { std::slice::from_raw_parts(address as *const u8, len) };
        let end = bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        Self([&bytes[..end], &[0]].concat())
    }

    /// Without blanks at either end.
    pub unsafe fn trimmed(address: usize, len: usize) -> Self {
        Self(Self::name(address, len).0.into_iter().skip_while(|&byte| byte == b' ').collect())
    }

    /// Room for an output of the usual lengths, or of `asked` characters.
    pub fn room(asked: i32) -> Self {
        let mut bytes = vec![0; LONGEST.max(asked.max(0) as usize) + 2];
        bytes[0] = UNTOUCHED;
        Self(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0[0] == 0
    }

    pub fn address(&mut self) -> usize {
        self.0.as_mut_ptr() as usize
    }

    /// Stores an output, if the call gave one.
    pub unsafe fn store(&self, address: usize, len: usize) {
        if self.0[0] != UNTOUCHED && len > 0 {
            let text = self.0.iter().copied().take_while(|&byte| byte != 0).chain(std::iter::repeat(b' '));
            std::slice::from_raw_parts_mut(address as *mut u8, len)
                .iter_mut()
                .zip(text)
                .for_each(|(to, byte)| *to = byte);
        }
    }
}

/// C's array of strings, which ends with a null pointer.
#[derive(Default)]
pub struct Texts {
    texts: Vec<Text>,
    addresses: Vec<usize>,
}

impl Texts {
    pub fn address(&mut self) -> usize {
        self.addresses = self.texts.iter_mut().map(Text::address).chain([0]).collect();
        self.addresses.as_ptr() as usize
    }
}

impl FromIterator<Text> for Texts {
    fn from_iter<I: IntoIterator<Item = Text>>(texts: I) -> Self {
        Self { texts: texts.into_iter().collect(), addresses: Vec::new() }
    }
}
