/* The gate: libcmt/staging/gate.cc.
 *
 * Two threads copy again and again, in the capture's way or not, while one thread begins captures
 * and another tears down. Each step is one atomic operation of the code.
 *
 * Checked: no seat has two copies; a capture never begins while a copy that it would take in or be
 * ruined by is being staged; pools are never swept while any copy is; nobody waits for ever, though
 * a copy's stream may not move until a teardown has come, a copy in the driver may not return until
 * one has swept, and the teardown's patience is endless.
 */

#define THREADS 2
#define SEATS 2

#define BIT(index) (1 << (index))
#define LOWEST(bits) ((bits) & 1 -> 0 : 1)
#define TAKEN ((BIT(SEATS) - 1) & ~vacant)

#ifdef FAULT_WAIT_FOR_THE_DRIVER
#define FORWARDING 0
#else
#define FORWARDING forwarding
#endif
#define STAGING (TAKEN & ~FORWARDING)

mtype = {legacy, captured}; /* Streams. `captured` is a blocking one of context 0. */

byte vacant = BIT(SEATS) - 1;
bit seat_context[SEATS];
mtype seat_stream[SEATS];
byte forwarding, captures, teardowns;

/* Only the checks use these. */
byte staging, in_the_way;
bit beginning, sweeping;

#define CHECK assert(!(beginning && in_the_way > 0) && !(sweeping && staging > 0))

#define IN_THE_WAY(context, stream) (stream == captured || (stream == legacy && context == 0))

inline LookAtClosers() {
  refused = captures > 0;
  refused = refused || teardowns > 0
}

active [THREADS] proctype Copy() {
  byte seat;
  bit context, refused;
  mtype stream;
end:
  do
  :: atomic {
       if
       :: stream = legacy; context = 1
       :: _pid == 0 -> stream = legacy
       :: _pid == 1 -> stream = captured
       fi
     }
     d_step { seat = LOWEST(vacant); assert(vacant & BIT(seat)); vacant = vacant & ~BIT(seat) }
     seat_context[seat] = context;
#ifdef FAULT_LOOK_BEFORE_NAMING_THE_STREAM
     LookAtClosers();
     seat_stream[seat] = stream;
#else
     seat_stream[seat] = stream;
     LookAtClosers();
#endif
     if
     :: !refused ->
        d_step {
          staging++;
          in_the_way = in_the_way + IN_THE_WAY(context, stream);
          CHECK
        }
        if
        :: d_step { staging--; in_the_way = in_the_way - IN_THE_WAY(context, stream) }
        /* It is handed to the driver. No capture may overtake it on the way. */
        :: true ->
           if
           :: true /* It has failed, or was declined. */
           :: true -> /* It stands still. */
#ifdef FAULT_IGNORE_TEARDOWN
              false;
#endif
              teardowns > 0
           fi;
           d_step { staging--; forwarding = forwarding | BIT(seat) }
           if
           :: true
           :: true -> sweeping
           fi;
           d_step {
             in_the_way = in_the_way - IN_THE_WAY(context, stream);
             forwarding = forwarding & ~BIT(seat)
           }
        fi
     :: else
     fi;
     d_step { vacant = vacant | BIT(seat); seat = 0; context = 0; stream = 0; refused = false }
  :: break
  od
}

active proctype Capture() {
  byte taken, seat;
  mtype theirs;
  do
  :: captures++;
     taken = TAKEN;
     do
     :: d_step { taken != 0 -> seat = LOWEST(taken); taken = taken & ~BIT(seat) }
        do
        :: vacant & BIT(seat) -> break
        :: else ->
           theirs = seat_stream[seat];
           if
           /* It naps until another look could give another answer. */
           :: d_step { IN_THE_WAY(seat_context[seat], theirs) -> theirs = 0 }
              (vacant & BIT(seat)) || !IN_THE_WAY(seat_context[seat], seat_stream[seat])
           :: else -> theirs = 0; break
           fi
        od
     :: else -> seat = 0; break
     od;
     atomic { beginning = true; CHECK }
     d_step { beginning = false; captures-- }
  :: break
  od
}

/* Two loads, which the compiler may put in either order. */
inline KeepThoseStaging() {
  if
  :: taken = taken & TAKEN; taken = taken & ~FORWARDING
  :: taken = taken & ~FORWARDING; taken = taken & TAKEN
  fi
}

/* It comes whenever a seat is taken, so that waiting for it is no deadlock by itself. */
active proctype Teardown() {
  byte taken;
end:
  do
  :: d_step { TAKEN != 0 -> taken = BIT(SEATS) - 1 }
#ifdef FAULT_PEEK_BEFORE_CLOSING
     KeepThoseStaging();
     teardowns++;
#else
     teardowns++;
#endif
     do
     :: taken & ~STAGING -> KeepThoseStaging()
     :: taken == 0 -> break
     od;
     atomic { sweeping = true; CHECK }
     d_step { sweeping = false; teardowns-- }
  od
}
