/* Standing by for a tiny download: libcmt/staging/cue.h, as mover.cc and download.cc use it.
 *
 * Workers hold a piece each before its bytes have arrived. The owner gives the cue once they have,
 * or gives the copy up without a word. A worker's patience may end at any step.
 *
 * Checked: no piece is moved before its bytes have arrived; an owner that has given the cue gets
 * every piece, and any other gets none; the job always ends.
 * Left out: how pieces are claimed, which handout.pml and jobs.pml cover.
 */

#define WORKERS 3

mtype = {HELD, GIVEN, CALLED_OFF};
mtype state = HELD;

bit arrived;
byte moved;
byte finished;

inline Settle(wanted) {
  seen = state;
  if
  :: seen == HELD -> d_step { state = (state == HELD -> wanted : state); seen = state }
  :: else
  fi
}

active [WORKERS] proctype Worker() {
  mtype seen;
#ifdef FAULT_WAIT_FOR_EVER
  state != HELD;
#endif
#ifdef FAULT_LEAVE_WITHOUT_CALLING_OFF
  seen = state;
#else
  Settle(CALLED_OFF);
#endif
  if
  :: seen == GIVEN -> assert(arrived); moved++
  :: else
  fi;
  finished++
}

active proctype Owner() {
  mtype seen;
  if
  :: arrived = true;
#ifdef FAULT_GIVE_WITHOUT_COMPARING
     state = GIVEN; seen = GIVEN
#else
     Settle(GIVEN)
#endif
  :: true
  fi;
  finished == WORKERS;
  assert(moved == (seen == GIVEN -> WORKERS : 0))
}
