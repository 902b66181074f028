"""The probe: the Python code that runs beside a program and records what it raises.

It only records. Every judgement is made in Rust, from the record that `src/record` describes.
"""
