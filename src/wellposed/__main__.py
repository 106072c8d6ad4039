from wellposed.cli import main

raise SystemExit(main())
