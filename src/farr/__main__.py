from farr.cli.main import main

main()
