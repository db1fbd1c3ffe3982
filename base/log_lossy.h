/* Logging for a process that must go on while nobody reads its stderr. */
#pragma once

/* From now on a line waits only a moment for its reader. If that takes nothing, lines are dropped until it
 * does, and a warning then says how many. */
void log_lossy_enable(void);
