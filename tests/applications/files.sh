# The cases of `run` that use files, through Debian's parallel HDF5, h5py and PnetCDF.

cases="$cases hdf5_mpich hdf5_openmpi hdf5_suite h5py pnetcdf"

# Usage: use_hdf5 FAMILY LAUNCHER_PACKAGE MPI_LIBRARY. Sets `includes` and `libraries` for the compiler.
# The headers are unpacked aside, since installing them would add an mpicc.
use_hdf5() {
    debian "$2" "libhdf5-$1-103-1" hdf5-tools && own=mpirun.$1
    headers=$cache/debian-hdf5-$1-headers
    if [ ! -d "$headers" ]; then
        apt-get download -qq "lib$1-dev" "libhdf5-$1-dev" libaec-dev
        for package in ./*.deb; do dpkg -x "$package" "$headers"; done
    fi
    includes=$(find "$headers" \( -name mpi.h -o -name hdf5.h -o -name szlib.h \) -type f -printf ' -I%h')
    libraries="-l:libhdf5_$1.so.103 -l:$3 -lm"
}

# What Weft wrote is read by the family's own MPI and by h5dump, and the reverse.
hdf5() {
    use_hdf5 "$@"
    cc -O2 $includes "$here/inputs/checkpoint.c" -o checkpoint $libraries
    export OMPI_MCA_io=romio321
    launch ./checkpoint
    [ "$mode" = proof ] || return 0
    h5dump -p -d field -s 1999,499 -c 1,1 -m %.0f example.h5 >output
    expect 2 'CHUNKED \( 1000, 400 \)|19990499'
    unset OMPI_MCA_io
    (mode=own && launch ./checkpoint read && launch ./checkpoint)
    launch ./checkpoint read
}
hdf5_mpich() { hdf5 mpich mpich libmpich.so.12; }
hdf5_openmpi() { hdf5 openmpi openmpi-bin libmpi.so.40; }

# HDF5's own parallel tests, linked against Debian's library.
hdf5_suite() {
    use_hdf5 mpich mpich libmpich.so.12
    suite=$cache/hdf5-testpar
    [ -f "$suite/.complete" ] || (
        rm -rf "$suite" && mkdir -p "$suite" && cd "$suite"
        "$root/tests/conformance/debian-source" hdf5
        tar -xf hdf5_*.orig.tar.* --strip-components=1
        cp test/H5srcdir_str.h.in test/H5srcdir_str.h
        cd testpar
        compile() { cc -w -D_GNU_SOURCE $includes -I../src -I../test "$@"; }
        compile -c ../test/h5test.c ../test/testframe.c
        for program in t_mpi t_shapesame t_filters_parallel; do
            compile "$program.c" h5test.o testframe.o -o "$program" $libraries
        done
        compile testphdf5.c t_dset.c t_file.c t_file_image.c t_mdset.c t_ph5basic.c t_coll_chunk.c t_span_tree.c \
            t_chunk_alloc.c t_filter_read.c t_prop.c t_coll_md*.c h5test.o testframe.o -o testphdf5 $libraries
        touch ../.complete
    )
    for program in t_mpi testphdf5 t_shapesame t_filters_parallel; do
        launch "$suite/testpar/$program"
        grep -qE 'finished with no errors|tests passed' output || fail "$program did not pass"
    done
}

h5py() {
    debian python3-h5py-mpi openmpi-bin && own=mpirun.openmpi
    H5PY_ALWAYS_USE_MPI=1 launch /usr/bin/python3 "$here/inputs/rows.py"
    expect "$ranks" "^right on $ranks ranks"
}

pnetcdf() {
    debian pnetcdf-bin openmpi-bin && own=mpirun.openmpi
    launch ncmpigen -o grid.nc "$here/inputs/grid.cdl"
    launch ncmpidump grid.nc
    expect "$ranks" '10, 11, 12 ;'
    cp grid.nc copy.nc
    launch ncmpidiff grid.nc copy.nc
    expect 1 'All variables of two files are the same'
}
