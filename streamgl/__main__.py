from streamgl.cli import main

main(prog_name="streamgl")
