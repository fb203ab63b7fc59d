/* Tickets, parking and waking: libcmt/workers/{board,parking,workers}.cc.
 *
 * Owners open jobs, release their pieces in any steps, ask for more workers or fewer, and may end
 * their jobs early. An owner may help, but never has to, so a lost wake-up is a deadlock. The last
 * to finish stops the workers. Each step is one atomic operation of the code, or one system call.
 *
 * Checked: a piece runs at most once, only when released, for the job that it belongs to, and never
 * after that job has ended; a piece that counts as finished has run; nobody waits for ever.
 * Left out: orderings weaker than sequential consistency, which the thread sanitizer checks; the
 * wake-ups and looks that serve the handout, which needs no worker to come.
 */

#ifndef OWNERS
#define OWNERS 1
#endif
#ifndef WORKERS
#define WORKERS 1 /* That could be started. */
#endif
#ifndef JOBS
#define JOBS 2 /* For each owner. */
#endif
#ifndef PIECES
#define PIECES 3
#endif
#ifndef SECOND
#define SECOND 0 /* If 1, the last owner stands for the first one's second job. */
#endif
#define THREADS (3 - SECOND)
#define IS_SECOND (SECOND && _pid == OWNERS - 1)
#define WINDOW 2

#define BIT(index) (1 << (index))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define LOWEST(bits) ((bits) & 1 -> 0 : 1)
#define POSTINGS (BIT(OWNERS) - 1)
#define OPEN (POSTINGS & ~vacant)
#define OPEN_JOBS ((OPEN & 1) + (OPEN >> 1))

typedef Posting {
  byte claimed, released, first, seen_finished;
  byte finished[WINDOW];
  /* Only the checks use these. */
  bit has_task;
  byte ran
}

Posting postings[OWNERS];
byte vacant = POSTINGS;
byte demand, second_jobs;
byte parked;
byte asleep; /* In the kernel. */
byte owners_left = OWNERS;
bit stopping;

#define P postings[at]

/* Leaves the set in `wanted`. */
inline Wanted() {
  wanted = THREADS - OPEN_JOBS;
#if SECOND
  wanted = wanted + second_jobs;
#endif
  wanted = BIT(MIN(MIN(demand, wanted), THREADS - 1)) - 1
}

/* Those in `wanted`. */
inline Wake() {
  if
  :: parked & wanted ->
     d_step { wanted = parked & wanted; parked = parked & ~wanted }
     d_step { asleep = asleep & ~wanted; wanted = 0 }
  :: else -> wanted = 0
  fi
}

inline WakeWanted() { Wanted(); Wake() }

/* A compare-and-swap that fails reads the ticket again, so only the last read counts. */
inline RunOne() {
  limit = P.released;
  if
#ifdef FAULT_CLAIM_IN_TWO_STEPS
  :: d_step { P.claimed < limit -> ticket = P.claimed; limit = 0 }
     P.claimed = ticket + 1;
#else
  :: d_step { P.claimed < limit -> ticket = P.claimed; P.claimed++; limit = 0 }
#endif
     d_step {
       assert(P.has_task && P.first <= ticket && ticket < P.released);
       assert((P.ran & BIT(ticket - P.first)) == 0);
       P.ran = P.ran | BIT(ticket - P.first)
     }
     d_step { assert(P.has_task); P.finished[ticket % WINDOW] = ticket + 1; ticket = 0 }
  :: else -> limit = 0
  fi
}

#define NEXT_IS_FINISHED (P.finished[P.seen_finished % WINDOW] == P.seen_finished + 1)
#define RELEASABLE MIN(P.first + PIECES, P.seen_finished + WINDOW)

inline OpenJob() {
  d_step { at = LOWEST(vacant); vacant = vacant & ~BIT(at) }
  d_step { P.has_task = true; P.first = P.seen_finished }
  if
  :: d_step { IS_SECOND -> second_jobs++ }
  :: atomic { !IS_SECOND -> select (helpers : 1 .. WORKERS); demand = demand + helpers }
  fi;
  WakeWanted()
}

inline EndJob() {
  if
  :: P.seen_finished == P.released /* Settled: there is nothing to withdraw. */
  :: else ->
     d_step { ticket = P.claimed; P.claimed = P.released }
     do
     :: d_step { ticket < P.released -> P.finished[ticket % WINDOW] = ticket + 1; ticket++ }
     :: else -> ticket = 0; break
     od
  fi;
#ifndef FAULT_END_WITHOUT_WAITING
  do
  :: d_step { NEXT_IS_FINISHED -> P.seen_finished++ }
  :: P.seen_finished == P.released -> break
  od;
#endif
  atomic { demand = demand - helpers; helpers = 0; second_jobs = second_jobs - IS_SECOND }
  d_step { P.has_task = false; P.ran = 0; vacant = vacant | BIT(at); at = 0 }
  WakeWanted()
}

active [OWNERS] proctype Owner() {
  byte job, at, helpers, wanted, limit, ticket;
  for (job : 1 .. JOBS) {
    OpenJob();
    do
    :: atomic {
         P.released < RELEASABLE;
         if
         :: P.released++
         :: P.released = RELEASABLE
         fi
       }
       WakeWanted()
    /* Waits, however long it takes, for the workers. A second job has asked for none. */
    :: P.seen_finished < (IS_SECOND -> P.claimed : P.released) ->
       d_step {
         NEXT_IS_FINISHED -> assert(P.ran & BIT(P.seen_finished - P.first));
         P.seen_finished++
       }
    :: P.claimed < P.released -> RunOne()
    :: d_step { !IS_SECOND && helpers < WORKERS -> helpers++; demand++ }; WakeWanted()
    :: d_step { helpers > 1 -> helpers--; demand-- }
    :: break
    od;
    EndJob()
  }
  if
  :: d_step { owners_left > 1 -> owners_left-- }
  :: d_step { owners_left == 1 -> stopping = true; wanted = BIT(WORKERS) - 1 }; Wake()
  fi
}

/* Leaves in `found` whether this worker must stop, or is wanted and a job has a piece for it. */
inline LookForWork() {
#ifndef FAULT_PARK_WHEN_STOPPED
  found = stopping;
#endif
  Wanted();
  d_step { open = (wanted & self -> OPEN : 0); wanted = 0 }
  do
  :: d_step { open != 0 && !found -> at = LOWEST(open); open = open & ~BIT(at) }
     ticket = P.claimed;
     d_step { found = ticket < P.released; ticket = 0; at = 0 }
  :: else -> open = 0; break
  od
}

active [WORKERS] proctype Worker() {
  byte self = BIT(_pid - OWNERS);
  byte at, open, wanted, limit, ticket, seen;
  bit found;
  do
  :: stopping -> break
  /* It may be slow enough to try any posting, whatever has become of the job that it saw there. */
  :: atomic { !stopping -> select (at : 0 .. OWNERS - 1) }
     RunOne();
     at = 0
  /* Its time to spin may be up at any moment. */
  :: !stopping ->
#ifdef FAULT_LOOK_BEFORE_PARKING
     LookForWork();
     parked = parked | self;
#else
     parked = parked | self;
     LookForWork();
#endif
     if
     :: d_step { found -> parked = parked & ~self; found = false }
     :: else
     fi;
     do
     :: d_step { parked & self -> seen = parked }
#ifdef FAULT_SLEEP_WITHOUT_COMPARING
        d_step { asleep = asleep | self; seen = 0 }
#else
        d_step { asleep = asleep | (parked == seen -> self : 0); seen = 0 }
#endif
        (asleep & self) == 0
     :: else -> break
     od
  od
}
