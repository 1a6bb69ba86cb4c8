"""The benchmark. `rows` says what is measured, `locks`, `jobs` and `commands` how, and `settings` where."""
