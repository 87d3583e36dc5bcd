//! Groups, datatypes, reduction operations, info and attributes. Nothing here communicates.
