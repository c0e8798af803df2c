//! Control-flow graphs: dominators, loops and the structurizer.
