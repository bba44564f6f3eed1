"""The program that enters a sandbox and then runs a command in it. `sandbox.py` is what starts it.

It is started for each command, so it imports nothing of felloe's outside this package.
"""

# The variable that holds the settings. The command's own are among them, so that none acts on the launcher.
SETTINGS = "SANDBOX_SETTINGS"
READY = "The sandbox is ready."
# The parameter of sandbox-exec to which the launcher appends its proxy's address.
PROXY_ADDRESS = "PROXY="
