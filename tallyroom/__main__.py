from tallyroom.cli.main import main

main()
