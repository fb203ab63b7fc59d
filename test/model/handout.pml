/* Pieces that are dealt to threads: libcmt/workers/handout.cc.
 *
 * Owners take turns at the handout, release their pieces in any steps, and may end a job early.
 * Workers may stop for ever between two offers, as if asleep. Anyone may try any pieces of an offer
 * in any order, which covers the code's rounds and leftovers. Each step is one atomic operation of
 * the code. Variables are zeroed once they are dead, which makes the search much smaller.
 *
 * Checked: a piece runs at most once, only when released, for the job that it belongs to, and never
 * after that job has ended; a piece that counts as finished has run; a job can end with no worker.
 * Left out: orderings weaker than sequential consistency, which the thread sanitizer checks.
 */

#define OWNERS 2
#ifdef FAULT_SHARE_THE_HANDOUT
#define WORKERS 1 /* With two, the search takes long to reach it. */
#else
#define WORKERS 2
#endif
#define PIECES (WORKERS + 1)

#define BIT(index) (1 << (index))

bit in_use;
byte jobs;
byte offered_job, offered_pieces; /* One word. */
byte offered_task;                /* An owner's number. */
byte claimed[PIECES], finished[PIECES];

/* Only the checks use these. */
byte runnable[OWNERS], ran[OWNERS];

#ifdef FAULT_CLAIM_FOR_AN_OLD_JOB
#define IS_FREE(stamp) ((stamp) != job)
#else
#define IS_FREE(stamp) ((stamp) < job)
#endif

/* Leaves the answer in `won`. */
inline Claim() {
  last = claimed[piece];
#ifdef FAULT_CLAIM_IN_TWO_STEPS
  d_step { won = IS_FREE(last); last = 0; if :: won -> claimed[piece] = job :: else fi }
#else
  d_step {
    won = IS_FREE(last) && claimed[piece] == last;
    last = 0;
    if :: won -> claimed[piece] = job :: else fi
  }
#endif
}

inline Run(task) {
  Claim();
  if
  :: won ->
     d_step {
       assert(runnable[task] & ~ran[task] & BIT(piece));
       ran[task] = ran[task] | BIT(piece)
     }
     finished[piece] = job
  :: else
  fi
}

inline Offer() {
  d_step { offered_job = job; offered_pieces = (released < pieces -> released : pieces - 1) }
}

active [OWNERS] proctype Owner() {
  byte job, pieces, released, seen, piece, last;
  bit won;
#ifndef FAULT_SHARE_THE_HANDOUT
  atomic { !in_use -> in_use = true } /* In the code, the loser goes to the board. */
#endif
  atomic { jobs++; job = jobs; select(pieces : 1 .. PIECES) }
  do
  :: released < pieces ->
     atomic {
       select(piece : released + 1 .. pieces);
       released = piece; piece = 0; runnable[_pid] = BIT(released) - 1
     }
     if
#ifdef FAULT_OFFER_BEFORE_THE_TASK
     :: pieces > 1 -> Offer(); offered_task = _pid
#else
     :: pieces > 1 -> offered_task = _pid; Offer()
#endif
     :: else
     fi
  :: seen < released && finished[seen] == job ->
     d_step { assert(ran[_pid] & BIT(seen)); seen++ }
  :: seen < released ->
     atomic { select(piece : seen .. released - 1) }
     Run(_pid); d_step { piece = 0; won = false }
  :: break
  od;

#ifndef FAULT_END_WITHOUT_WITHDRAWING
  for (piece : seen .. released - 1) {
    Claim();
    if
    :: won -> finished[piece] = job
    :: else
    fi
  }
#endif
#ifndef FAULT_END_WITHOUT_WAITING
  do
  :: seen < released && finished[seen] == job -> seen++
  :: seen == released -> break
  od;
#endif
  atomic {
    runnable[_pid] = 0; ran[_pid] = 0;
    job = 0; pieces = 0; released = 0; seen = 0; piece = 0; won = false
  }
  in_use = false
}

active [WORKERS] proctype Worker() {
  byte job, pieces, task, piece, last;
  bit won;
end:
  do
  :: d_step { _pid - OWNERS < offered_pieces -> job = offered_job; pieces = offered_pieces }
     task = offered_task;
     do
     :: atomic { select(piece : 0 .. pieces - 1) }
        Run(task); d_step { piece = 0; won = false }
     :: d_step { job = 0; pieces = 0; task = 0 }; break
     od
  :: break
  od
}
