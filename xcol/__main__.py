from xcol.cli.process import run

run()
