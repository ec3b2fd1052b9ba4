from mockdriver.cli import main

main()
