/* A lap that grows during an upload: libcmt/staging/{lap.h,upload.cc}.
 *
 * The caller lengthens the lap while workers look up where their pieces belong. A piece and a chunk
 * are one slot each. The caller may lengthen whenever the code could, however far the workers are.
 *
 * Checked: no piece goes outside the ring, or into a slot that has not been read yet; every chunk
 * arrives as it was filled.
 * Left out: how pieces are claimed and counted, which jobs.pml has; pieces that straddle two laps;
 * and the thresholds by which the caller decides to lengthen or to send.
 */

#define WORKERS 2
#define PIECES 11
#define RING 5
#define FIRST_LAP 2
#define FREE_TO_WRAP 2

byte slots = FIRST_LAP, first; /* Lap::Shape */
byte released, claimed;
bit finished[PIECES];
chan link = [RING] of {byte, byte}; /* A chunk's slot and number. */

byte content[RING]; /* Only the checks use it: a piece's number plus 1, until it has been read. */

#define PLACE(piece) (((piece) + first) % slots)
#define LAP_START (arrived - PLACE(arrived))

#ifdef FAULT_OUTGROW_THE_RING
#define IS_SHORT (slots <= RING)
#else
#define IS_SHORT (slots < RING)
#endif

#ifdef FAULT_LENGTHEN_AFTER_WRAPPING
#define MAY_GROW IS_SHORT
#else
#define MAY_GROW (IS_SHORT && PLACE(arrived) < FREE_TO_WRAP)
#endif

#ifdef FAULT_WRAP_WHILE_IT_MAY_GROW
#define ROOM (arrived + slots)
#else
#define ROOM (IS_SHORT && PLACE(arrived) < FREE_TO_WRAP -> LAP_START + slots : arrived + slots)
#endif

inline Lengthen() {
#ifdef FAULT_SHAPE_IN_TWO_WORDS
  d_step { before = LAP_START; slots++ }
  d_step { first = (slots - before % slots) % slots; before = 0 }
#else
  d_step { before = LAP_START; slots++; first = (slots - before % slots) % slots; before = 0 }
#endif
}

active proctype Caller() {
  byte sent, arrived, before;
  do
  :: MAY_GROW && arrived < PIECES -> Lengthen()
  :: d_step { released < PIECES && released < ROOM -> released++ }
  :: atomic { sent < PIECES && finished[sent] -> link ! PLACE(sent), sent + 1; sent++ }
  :: d_step { arrived < sent - len(link) -> arrived++ }
  :: arrived == PIECES -> break
  od
}

active [WORKERS] proctype Worker() {
  byte piece, slot;
end:
  do
  :: d_step { claimed < released -> piece = claimed; claimed++ }
     slot = PLACE(piece);
     d_step { assert(slot < RING && content[slot] == 0); content[slot] = piece + 1; slot = 0 }
     d_step { finished[piece] = true; piece = 0 }
  od
}

active proctype Dma() {
  byte slot, chunk;
end:
  do
  :: d_step {
       link ? slot, chunk;
       assert(content[slot] == chunk);
       content[slot] = 0; slot = 0; chunk = 0
     }
  od
}
