from xcol.cli.main import run

run()
