//! Program, graph and input generators of warpcheck.
