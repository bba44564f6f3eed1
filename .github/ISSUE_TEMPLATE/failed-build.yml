name: A build failed
description: felloe did not give a wheel, or its advice did not help.
body:
  - type: textarea
    id: report
    attributes:
      label: The report
      description: >-
        Right after the failure, run `felloe report`, or `./invoke report` in a clone, and drag the zip file that it writes
        into this box. It holds the log, the recipe, the plan, the lock file, and the versions of felloe and your machine.
        Secrets that felloe can recognise are masked, but this page is public: read it through first.
        If felloe recorded no failure, paste the command and all that it printed.
    validations:
      required: true
  - type: textarea
    id: tried
    attributes:
      label: What you tried
      description: Did felloe name a cause? What happened when you followed its fix?
