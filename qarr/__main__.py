from qarr.cli import main

main()
