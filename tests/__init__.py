"""labready's tests. docs/development.md says how they are laid out."""
