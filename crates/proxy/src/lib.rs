//! Egress, credential swapping and model metering.
