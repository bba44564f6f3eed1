"""Everything about wheels that differs from one operating system to another.

Each subpackage implements three classes: a `BinaryFormat` reads files and knows how their loader finds
libraries, a `System` knows what platform tags promise, and an `Editor` changes files for a repair.
`registry` and `editors` list the implementations. The rest of `wheels` only asks these three.
"""
