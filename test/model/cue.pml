/* Standing by for a tiny download: libcmt/staging/cue.h, as mover.cc and download.cc use it.
 *
 * Workers take a turn each before its bytes have arrived. The owner gives the cue once they have,
 * or gives the copy up without a word. A worker's patience may end at any step. The first round's
 * turns lead to its pieces in another order, so that the owner's, the last, leads to the first.
 *
 * Checked: a piece is moved at most once, and not before its bytes have arrived; the pieces that
 * the owner counts have been moved; an owner that has given the cue gets every piece, and any other
 * gets none; the job always ends.
 * Left out: the steps of a claim, which handout.pml and jobs.pml cover. Here anyone may take any
 * free turn. Tripwires, which slots.pml covers.
 */

#define WORKERS 3
#define ROUND (WORKERS + 1)
#define PIECES (ROUND + 1)

#define BIT(index) (1 << (index))
#define FIRST(count) (BIT(count) - 1)

#ifdef FAULT_SHIFT_EVERY_TURN
#define PIECE_AT(turn) ((turn + 1) % PIECES)
#else
#define PIECE_AT(turn) (turn < ROUND -> (turn + 1) % ROUND : turn)
#endif

mtype = {HELD, GIVEN, CALLED_OFF};
mtype state = HELD;
byte claimed, finished; /* A bit for each turn. */

/* Only the checks use these. */
bit arrived;
byte moved; /* A bit for each piece. */

inline Settle(wanted) {
  seen = state;
  if
  :: seen == HELD -> d_step { state = (state == HELD -> wanted : state); seen = state }
  :: else
  fi
}

inline Await() {
#ifdef FAULT_WAIT_FOR_EVER
  state != HELD;
#endif
#ifdef FAULT_LEAVE_WITHOUT_CALLING_OFF
  seen = state
#else
  Settle(CALLED_OFF)
#endif
}

/* Blocks if no turn is free. */
inline RunPiece() {
  atomic {
    claimed != FIRST(PIECES);
    select(turn : 0 .. PIECES - 1);
    do
    :: claimed & BIT(turn) -> turn = (turn + 1) % PIECES
    :: else -> claimed = claimed | BIT(turn); break
    od
  }
  Await();
  if
  :: seen == GIVEN ->
     d_step {
       assert(arrived && !(moved & BIT(PIECE_AT(turn))));
       moved = moved | BIT(PIECE_AT(turn))
     }
  :: else
  fi;
  d_step { finished = finished | BIT(turn); turn = 0; seen = 0 }
}

inline CountMoved() {
#ifdef FAULT_COUNT_WITHOUT_THE_CUE
  if
  :: true ->
#else
  if
  :: state != GIVEN
  :: else ->
#endif
     do
     :: finished & BIT(turns) -> turns++
     :: else -> break
     od;
#ifdef FAULT_COUNT_PART_OF_A_ROUND
     counted = turns;
#else
     counted = (turns < ROUND -> counted : turns);
#endif
     assert((moved & FIRST(counted)) == FIRST(counted))
  fi
}

active [WORKERS] proctype Worker() {
  mtype seen;
  byte turn;
  do
  :: RunPiece()
  :: break
  od
}

active proctype Owner() {
  mtype seen;
  byte turn, turns, counted;
  bit went;
  if
  :: arrived = true;
#ifdef FAULT_GIVE_WITHOUT_COMPARING
     state = GIVEN; seen = GIVEN;
#else
     Settle(GIVEN);
#endif
     went = seen == GIVEN
  :: true
  fi;
  do
  :: CountMoved();
     if
     :: !went || counted == PIECES -> break
     :: else ->
        if
        :: RunPiece()
        :: finished & BIT(turns)
        fi
     fi
  od;

  /* The job's end withdraws the free turns, and waits for the rest. */
  atomic { finished = finished | (FIRST(PIECES) & ~claimed); claimed = FIRST(PIECES) }
  finished == FIRST(PIECES);
  assert(moved == (went -> FIRST(PIECES) : 0))
}
