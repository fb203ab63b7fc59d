/* The slot protocol: libcmt/staging/{pool,lease,link,upload,download,express}.cc.
 *
 * One thread makes an upload or a download that wraps its ring, while another makes any number of
 * small ones. Either may give a copy up at any step. A chunk is one slot. Each step is one atomic
 * operation of the code, or one call of the driver.
 *
 * Checked: no slot or holding has two owners; nobody leases, fills or drains a slot that a DMA may
 * still use; every chunk arrives as it was sent; in the end all that was not forfeited is back in
 * the pool.
 * Left out: pinning, which only adds free slots; fair shares, since any share is tried here; marks
 * and the reuse of events; laps shorter than the ring, which lap.pml has; and the workers, whose
 * job ends before its lease does.
 */

#define HOLDINGS 2
#define SLOTS 3
#define RING 2
#define TRIPWIRE 255

#define BIT(index) (1 << (index))
#define ALL(count) (BIT(count) - 1)

byte free_slots = ALL(SLOTS);
byte vacant = ALL(HOLDINGS);
byte draining;
byte held[HOLDINGS]; /* Holding::slots */

/* A holding's chunks that are on their way, as (slot, chunk, is an upload). They are in one stream,
 * so its last event is done when this is empty. */
chan link[HOLDINGS] = [RING] of {byte, byte, bit};

/* Only the checks use these. */
byte content[SLOTS]; /* A chunk's number plus 1, until it has been read. */
byte leased;
byte under_dma;
byte forfeited_slots, forfeited_holdings;

#define Forget(slot) content[slot] = (bits & BIT(slot) -> 0 : content[slot])

inline Free(holding) {
  d_step {
    bits = held[holding];
    held[holding] = 0;
    leased = leased & ~bits;
    Forget(0); Forget(1); Forget(2)
  }
  d_step { assert((free_slots & bits) == 0); free_slots = free_slots | bits; bits = 0 }
  d_step { assert((vacant & BIT(holding)) == 0); vacant = vacant | BIT(holding) }
}

inline Reclaim() {
  seen = draining;
  do
  :: d_step { seen != 0 -> other = (seen & 1 -> 0 : 1); seen = seen & ~BIT(other) }
     if
#ifdef FAULT_RECLAIM_WITHOUT_OWNING
     :: d_step { true -> draining = draining & ~BIT(other) }
#else
     :: d_step { draining & BIT(other) -> draining = draining & ~BIT(other) }
#endif
        if
        :: empty(link[other]) -> Free(other)
#ifdef FAULT_FORGET_UNFINISHED
        :: nempty(link[other])
#else
        :: nempty(link[other]) -> draining = draining | BIT(other)
#endif
        fi
     :: else
     fi;
     other = 0
  :: else -> break
  od
}

inline Take(slot) {
  if
  :: (free_slots & BIT(slot)) && count < RING && count < chunks ->
     assert(((leased | under_dma) & BIT(slot)) == 0);
     free_slots = free_slots & ~BIT(slot);
     leased = leased | BIT(slot);
     bits = bits | BIT(slot);
     ring[count] = slot;
     count++
  :: true
  fi
}

/* Adds any of the free slots to the ring. */
inline Grow() {
  atomic { Take(0); Take(1); Take(2) }
  d_step { held[own] = held[own] | bits; bits = 0 }
}

#define SLOT(chunk) ring[(chunk) % count]

inline Send(is_upload) {
  link[own] ! SLOT(sent), sent + 1, is_upload;
  under_dma = under_dma | BIT(SLOT(sent));
  sent++
}

#define POLL d_step { arrived < sent - len(link[own]) -> arrived++ }

#ifdef FAULT_REFILL_WHEN_SENT
#define REUSABLE sent
#else
#define REUSABLE arrived
#endif

/* Leaving early is a failure, or the return of an async upload. */
inline Upload() {
  do
  :: d_step {
       moved < chunks && moved < REUSABLE + count ->
       assert((under_dma & BIT(SLOT(moved))) == 0);
       content[SLOT(moved)] = moved + 1;
       moved++
     }
  :: atomic { sent < moved -> Send(true) }
  :: POLL
  /* The start of an async upload goes ahead on a small ring, which grows before it wraps. */
  :: count < RING && count < chunks && sent == count && moved == count -> Grow()
  :: break
  od
}

inline LayTripwire() { content[SLOT(0)] = TRIPWIRE }

inline Download() {
  if
#ifdef FAULT_LAY_AFTER_SENDING
  :: chunks == 1 -> atomic { Send(false) }; LayTripwire()
#else
  :: d_step { chunks == 1 -> assert((under_dma & BIT(SLOT(0))) == 0); LayTripwire() }
#endif
  :: true
  fi;
  do
  :: atomic { sent < chunks && sent < moved + count -> Send(false) }
  :: POLL
  :: d_step {
       moved < arrived ->
       assert((under_dma & BIT(SLOT(moved))) == 0 && content[SLOT(moved)] == moved + 1);
       content[SLOT(moved)] = 0;
       moved++
     }
  :: break
  od
}

/* The last chunk's event was not recorded, so nothing will tell when the slots are free. */
inline FailToRecord() {
#ifndef FAULT_FREE_WITHOUT_AN_EVENT
  if
  :: true -> empty(link[own]) /* It synchronizes the stream. */
  :: d_step {
       forfeited_slots = forfeited_slots | held[own];
       forfeited_holdings = forfeited_holdings | BIT(own)
     }
  fi;
#endif
  sent = arrived
}

inline EndLease() {
  if
  :: sent > arrived -> FailToRecord()
  :: true
  fi;
  d_step {
    bits = (sent > arrived);
    count = 0; ring[0] = 0; ring[1] = 0; sent = 0; arrived = 0; moved = 0
  }
  if
  :: forfeited_holdings & BIT(own)
#ifndef FAULT_FREE_UNDER_DMA
  :: d_step { bits -> draining = draining | BIT(own); bits = 0 }
#endif
  :: else -> Free(own)
  fi;
  own = 0
}

proctype Thread(byte chunks; bit again) {
  byte own, other, seen, bits;
  byte ring[RING], count, sent, arrived, moved;
  do
  :: if
     :: d_step { vacant != 0 -> own = (vacant & 1 -> 0 : 1); vacant = vacant & ~BIT(own) }
        if
        :: Reclaim(); Grow()
        :: Grow(); Reclaim() /* A small async upload. */
        :: Grow()            /* An express download. */
        fi;
        if
        :: count > 0 -> Upload()
        :: count > 0 -> Download()
        :: else
        fi;
        EndLease()
     :: else -> Reclaim()
     fi;
     if
     :: again
     :: else -> break
     fi
  :: break
  od
}

active [HOLDINGS] proctype Dma() {
  byte slot, chunk;
  bit is_upload;
end:
  do
  :: d_step {
       link[_pid] ? slot, chunk, is_upload;
       assert(!is_upload || content[slot] == chunk);
       content[slot] = (is_upload -> 0 : chunk);
       under_dma = under_dma & ~BIT(slot);
       slot = 0; chunk = 0; is_upload = 0
     }
  od
}

init {
  byte other, seen, bits;
  atomic { run Thread(RING + 1, false); run Thread(1, true) }
  _nr_pr == HOLDINGS + 1 && under_dma == 0;
  Reclaim();
  assert((free_slots ^ forfeited_slots) == ALL(SLOTS));
  assert((vacant ^ forfeited_holdings) == ALL(HOLDINGS))
}
