//! Linux confinement, the exec gate and freezing.
