/* A piece for each thread: libcmt/workers/handout.cc.
 *
 * Owners take turns at the handout, release their pieces in any steps, and may end a job early.
 * Workers may stop for ever between two pieces, as if asleep. Each step is one atomic operation of
 * the code. Variables are zeroed once they are dead, which makes the search 30 times smaller.
 *
 * Checked: a piece runs at most once, only when released, for the job that it belongs to, and never
 * after that job has ended; a piece that counts as finished has run; a job can end with no worker.
 * Left out: orderings weaker than sequential consistency, which the thread sanitizer checks.
 */

#define OWNERS 2
#define WORKERS 2
#define TRAYS (WORKERS + 1)

#define BIT(index) (1 << (index))
#define TRAY_OF(piece) ((piece) + 1 == pieces -> TRAYS - 1 : (piece))

typedef Tray {
  byte task; /* An owner's number plus one, or 0. */
  bit finished;
  byte piece
}

Tray trays[TRAYS];
bit in_use;

/* Only the checks use these. */
byte runnable[OWNERS], ran[OWNERS];

/* Leaves the task in `claimed`. */
inline Claim() {
  claimed = trays[at].task;
  if
  :: claimed != 0 ->
#ifdef FAULT_CLAIM_IN_TWO_STEPS
     trays[at].task = 0
#else
     d_step { claimed = trays[at].task; trays[at].task = 0 }
#endif
  :: else
  fi
}

inline Run() {
  Claim();
  if
  :: claimed != 0 ->
     d_step {
       assert(runnable[claimed - 1] & ~ran[claimed - 1] & BIT(trays[at].piece));
       ran[claimed - 1] = ran[claimed - 1] | BIT(trays[at].piece)
     }
     trays[at].finished = true
  :: else
  fi
}

active [OWNERS] proctype Owner() {
  byte pieces, released, seen, at, claimed, piece;
#ifndef FAULT_SHARE_THE_HANDOUT
  atomic { !in_use -> in_use = true } /* In the code, the loser goes to the board. */
#endif
  select(pieces : 1 .. TRAYS);
  do
  :: released < pieces ->
     d_step {
       at = TRAY_OF(released);
       trays[at].piece = released;
       runnable[_pid] = runnable[_pid] | BIT(released)
     }
#ifdef FAULT_OFFER_BEFORE_CLEARING
     trays[at].task = _pid + 1;
     trays[at].finished = false;
#else
     trays[at].finished = false;
     trays[at].task = _pid + 1;
#endif
     d_step { released++; at = 0 }
  :: seen < released && trays[TRAY_OF(seen)].finished ->
     d_step { assert(ran[_pid] & BIT(seen)); seen++ }
  :: seen < released ->
     atomic { select(piece : seen .. released - 1); at = TRAY_OF(piece); piece = 0 }
     Run(); atomic { at = 0; claimed = 0 }
  :: break
  od;

#ifndef FAULT_END_WITHOUT_WITHDRAWING
  for (piece : seen .. released - 1) {
    at = TRAY_OF(piece);
    Claim();
    if
    :: claimed != 0 -> trays[at].finished = true
    :: else
    fi
  }
#endif
#ifndef FAULT_END_WITHOUT_WAITING
  do
  :: seen < released && trays[TRAY_OF(seen)].finished -> seen++
  :: seen == released -> break
  od;
#endif
  atomic {
    runnable[_pid] = 0; ran[_pid] = 0;
    pieces = 0; released = 0; seen = 0; at = 0; claimed = 0; piece = 0
  }
  in_use = false
}

active [WORKERS] proctype Worker() {
  byte at, claimed;
end:
  do
  :: trays[_pid - OWNERS].task != 0 ->
     at = _pid - OWNERS;
     do
     :: Run();
        if
        :: claimed != 0 && at + 1 < TRAYS -> at++
        :: else -> d_step { at = 0; claimed = 0 }; break
        fi
     od
  :: break
  od
}
