from sqlaudit.cli import main

main()
