/* Brings what a log has concluded up to date with the names that were found later. */
#ifndef SWI_TOOLS_CONCLUSIONS_H
#define SWI_TOOLS_CONCLUSIONS_H

#include "table/profile.h"

/* Call it once the frames are named. It replaces each MODULE+0xADDR that now has a name in the
 * verdicts and signatures that records state, and makes the profile's "verdict" and "signature"
 * notes those of its latest fault. Returns 0 or -ENOMEM. */
int swi_renew_conclusions(struct swi_profile *profile);

#endif
