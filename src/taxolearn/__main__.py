from taxolearn._cli import main

main(prog_name="taxolearn")
