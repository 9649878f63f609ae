//! A row-at-a-time executor that Photic is tested and timed against.
