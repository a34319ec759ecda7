"""Running a user's dialect through its own `InterpreterFunctions`."""
