/* Keeps our code mapped when it is part of a plugin that the host unloads. */
#ifndef SWI_PROCESS_PIN_H
#define SWI_PROCESS_PIN_H

/* Makes dlclose() leave the module that holds this library in place for good. Call it before
 * anything that can run our code later: a thread, a handler, a destructor of a pthread key.
 * The first call takes the loader's lock, so it is not signal-safe. */
void swi_pin_library(void);

#endif
