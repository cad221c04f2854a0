from goldloop.cli import main

main(prog_name="goldloop")
