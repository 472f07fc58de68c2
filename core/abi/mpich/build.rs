//! Generates this face's exports from the API table.

fn main() -> std::io::Result<()> {
    weft_bindgen::build_face(weft_bindgen::family::Family::Mpich)
}
