from wfkit.cli._main import main

main()
