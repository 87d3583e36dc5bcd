//! `libibverbs` behind safe types. Domains, completion queues and shared queues last until the process ends.

use std::ffi::CStr;
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{NonNull, null_mut};

use rdma_mummy_sys::*;

use super::port::{Address, Path, Port, PortInfo, done, made};
use crate::device::DmaBuf;
use crate::os::Region;
use crate::transport::interface::{Atomic, Atomics};
use crate::transport::net::Access;

/// The Q_Key of our datagrams.
const QKEY: u32 = 0x5557_4159;
/// The bytes that the NIC reserves before a datagram, for the global route header.
pub const DATAGRAM_PREFIX: usize = 40;
/// The most that a send asks to have copied into its work request.
const INLINE: u32 = 64;

/// A port in use.
pub struct Nic {
    pub port: PortInfo,
    pub path: Path,
    context: NonNull<ibv_context>,
    domain: NonNull<ibv_pd>,
}

/// Memory that the NIC may touch. Drop it before the memory goes.
pub struct Pinned(NonNull<ibv_mr>);

/// An address in a peer's registered memory, with its rkey.
#[derive(Clone, Copy)]
pub struct Target {
    pub address: u64,
    pub rkey: u32,
}

#[derive(Clone, Copy)]
pub struct Completions(NonNull<ibv_cq>, NonNull<ibv_comp_channel>);

#[derive(Clone, Copy)]
pub struct SharedQueue(NonNull<ibv_srq>);

pub struct QueuePair {
    pair: NonNull<ibv_qp>,
    pub number: u32,
    inline: usize,
}

pub struct Destination(NonNull<ibv_ah>, u32);

pub struct Completion {
    pub id: u64,
    pub pair: u32,
    pub len: usize,
    pub immediate: Option<u32>,
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Send,
    SendTo(&'a Destination),
    Read(Target),
    Write(Target),
    /// A write with immediate data, which takes one of the peer's receives.
    WriteWith(Target, u32),
    Atomic(Target, Atomic),
}

impl Nic {
    pub fn open(Port { context, info: port }: Port, path: Path) -> io::Result<Self> {
        // From Linux 5.12 a fork copies pinned pages for the child. Before, the parent would get the copies, which the
        // NIC does not know, so registered pages must be left out of the child. That is refused if the program has
        // registered memory already, and is then the program's choice.
        // SAFETY: neither call has a precondition.
        unsafe {
            if ibv_is_fork_initialized() == IBV_FORK_DISABLED {
                ibv_fork_init();
            }
        }
        // SAFETY: the context is open.
        Ok(Self { domain: made(unsafe { ibv_alloc_pd(context.as_ptr()) })?, port, path, context })
    }

    /// All that a peer can be allowed to do.
    fn remote_access(&self) -> u32 {
        use ibv_access_flags as Flag;
        let atomics = if self.port.atomics == Atomics::None { 0 } else { Flag::IBV_ACCESS_REMOTE_ATOMIC.0 };
        (Flag::IBV_ACCESS_REMOTE_READ | Flag::IBV_ACCESS_REMOTE_WRITE).0 | atomics
    }

    /// A GPU's memory comes with its dma-buf, which the registration keeps open.
    pub fn register(&self, memory: Region<'static>, dma_buf: Option<&DmaBuf>, access: Access) -> io::Result<Pinned> {
        use ibv_access_flags as Flag;
        // Relaxed ordering lets the NIC's writes pass each other, which AMD's CPUs need for the full rate. A completion still
        // comes after them. A window has none, and a kernel without the flag ignores it.
        let read = Flag::IBV_ACCESS_REMOTE_READ | Flag::IBV_ACCESS_RELAXED_ORDERING;
        let flags = match access {
            Access::Buffers => (Flag::IBV_ACCESS_LOCAL_WRITE | Flag::IBV_ACCESS_RELAXED_ORDERING).0,
            Access::Source => read.0,
            Access::Sink => (read | Flag::IBV_ACCESS_LOCAL_WRITE | Flag::IBV_ACCESS_REMOTE_WRITE).0,
            Access::Window => Flag::IBV_ACCESS_LOCAL_WRITE.0 | self.remote_access(),
        };
        let (domain, len, address) = (self.domain.as_ptr(), memory.len(), memory.start().addr() as u64);
        // SAFETY: the region is valid, and the registration's owner keeps it so.
        let region = unsafe {
            match dma_buf {
                Some(DmaBuf { descriptor, offset }) => {
                    ibv_reg_dmabuf_mr(domain, *offset as u64, len, address, descriptor.as_raw_fd(), flags as i32)
                }
                None => ibv_reg_mr_iova2(domain, memory.start().cast(), len, address, flags),
            }
        };
        made(region).map(Pinned)
    }

    pub fn completions(&self, depth: usize) -> io::Result<Completions> {
        // SAFETY: the context is open.
        let completions = unsafe {
            let channel = made(ibv_create_comp_channel(self.context.as_ptr()))?;
            Completions(
                made(ibv_create_cq(self.context.as_ptr(), depth as i32, null_mut(), channel.as_ptr(), 0))?,
                channel,
            )
        };
        rustix::io::ioctl_fionbio(completions.wake_fd(), true)?;
        completions.arm();
        Ok(completions)
    }

    pub fn shared_queue(&self, depth: usize) -> io::Result<SharedQueue> {
        let mut wanted = ibv_srq_init_attr {
            srq_context: null_mut(),
            attr: ibv_srq_attr { max_wr: depth as u32, max_sge: 1, srq_limit: 0 },
        };
        // SAFETY: the domain is valid.
        made(unsafe { ibv_create_srq(self.domain.as_ptr(), &mut wanted) }).map(SharedQueue)
    }

    /// A datagram pair that is ready, or a reliable one that is ready for [`Self::connect`].
    pub fn queue_pair(
        &self,
        reliable: bool,
        completions: Completions,
        receives: SharedQueue,
        depth: usize,
    ) -> io::Result<QueuePair> {
        use ibv_qp_attr_mask as Mask;
        let mut wanted = ibv_qp_init_attr {
            qp_context: null_mut(),
            send_cq: completions.0.as_ptr(),
            recv_cq: completions.0.as_ptr(),
            srq: receives.0.as_ptr(),
            cap: ibv_qp_cap {
                max_send_wr: depth as u32,
                max_recv_wr: 0,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: INLINE,
            },
            qp_type: if reliable { ibv_qp_type::IBV_QPT_RC } else { ibv_qp_type::IBV_QPT_UD },
            sq_sig_all: 1,
        };
        // SAFETY: all that it points to is valid.
        let (pair, number) =
            unsafe { made(ibv_create_qp(self.domain.as_ptr(), &mut wanted)).map(|pair| (pair, pair.as_ref().qp_num))? };
        let pair = QueuePair { pair, number, inline: wanted.cap.max_inline_data as usize };
        let first = Mask::IBV_QP_PKEY_INDEX
            | Mask::IBV_QP_PORT
            | if reliable { Mask::IBV_QP_ACCESS_FLAGS } else { Mask::IBV_QP_QKEY };
        pair.enter(ibv_qp_state::IBV_QPS_INIT, first, |it| {
            it.port_num = self.port.number;
            it.qkey = QKEY;
            it.pkey_index = self.path.partition_index;
            it.qp_access_flags = self.remote_access();
        })?;
        if !reliable {
            pair.enter(ibv_qp_state::IBV_QPS_RTR, Mask(0), |_| ())?;
            pair.enter(ibv_qp_state::IBV_QPS_RTS, Mask::IBV_QP_SQ_PSN, |_| ())?;
        }
        Ok(pair)
    }

    fn address_vector(&self, to: Address) -> ibv_ah_attr {
        let (dgid, own) = (ibv_gid { raw: to.gid.to_be_bytes() }, self.path.address);
        ibv_ah_attr {
            grh: ibv_global_route {
                dgid,
                flow_label: 0,
                sgid_index: self.path.gid_index,
                hop_limit: 64,
                traffic_class: self.path.traffic_class,
            },
            dlid: to.lid,
            sl: self.path.service_level,
            src_path_bits: 0,
            static_rate: 0,
            // Within one InfiniBand subnet, the LID is usually enough.
            is_global: (own.is_global || to.is_global || to.gid >> 64 != own.gid >> 64).into(),
            port_num: self.port.number,
        }
    }

    pub fn destination(&self, to: Address, pair: u32) -> io::Result<Destination> {
        // SAFETY: the domain is valid.
        made(unsafe { ibv_create_ah(self.domain.as_ptr(), &mut self.address_vector(to)) })
            .map(|handle| Destination(handle, pair))
    }

    /// Connects a reliable pair. A full receiver is retried for ever, and a silent one for about eight seconds.
    pub fn connect(&self, pair: &QueuePair, to: Address, theirs: u32) -> io::Result<()> {
        use ibv_qp_attr_mask as Mask;
        let receiving = Mask::IBV_QP_AV | Mask::IBV_QP_PATH_MTU | Mask::IBV_QP_DEST_QPN | Mask::IBV_QP_RQ_PSN;
        pair.enter(
            ibv_qp_state::IBV_QPS_RTR,
            receiving | Mask::IBV_QP_MAX_DEST_RD_ATOMIC | Mask::IBV_QP_MIN_RNR_TIMER,
            |it| {
                it.ah_attr = self.address_vector(to);
                it.path_mtu = to.mtu.min(self.path.address.mtu);
                it.dest_qp_num = theirs;
                it.max_dest_rd_atomic = self.path.address.reads;
                it.min_rnr_timer = 12;
            },
        )?;
        let sending = Mask::IBV_QP_TIMEOUT | Mask::IBV_QP_RETRY_CNT | Mask::IBV_QP_RNR_RETRY | Mask::IBV_QP_SQ_PSN;
        pair.enter(ibv_qp_state::IBV_QPS_RTS, sending | Mask::IBV_QP_MAX_QP_RD_ATOMIC, |it| {
            // About a second, which is what a lost last packet costs.
            it.timeout = 18;
            it.retry_cnt = 7;
            it.rnr_retry = 7;
            it.max_rd_atomic = self.port.max_reads.min(to.reads);
        })
    }
}

impl Pinned {
    pub fn rkey(&self) -> u32 {
        // SAFETY: it is valid until dropped.
        unsafe { self.0.as_ref() }.rkey
    }

    /// The scatter/gather entry for `bytes`, which must lie within the registration.
    fn entry(&self, bytes: Region) -> ibv_sge {
        // SAFETY: the registration is valid until dropped.
        ibv_sge { addr: bytes.start() as u64, length: bytes.len() as u32, lkey: unsafe { self.0.as_ref() }.lkey }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: it is dropped once.
        unsafe { ibv_dereg_mr(self.0.as_ptr()) };
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        // SAFETY: it is dropped once.
        unsafe { ibv_destroy_qp(self.pair.as_ptr()) };
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // SAFETY: it is dropped once. A datagram that is still on its way is at worst lost.
        unsafe { ibv_destroy_ah(self.0.as_ptr()) };
    }
}

impl Completions {
    /// Readable once something has completed since [`Self::arm`].
    pub fn wake_fd(&self) -> BorrowedFd<'static> {
        // SAFETY: the channel is never closed.
        unsafe { BorrowedFd::borrow_raw(self.1.as_ref().fd) }
    }

    pub fn arm(&self) {
        let (mut queue, mut context) = (null_mut(), null_mut());
        // SAFETY: the channel and its queue are valid.
        unsafe {
            while ibv_get_cq_event(self.1.as_ptr(), &mut queue, &mut context) == 0 {
                ibv_ack_cq_events(queue, 1);
            }
            ibv_req_notify_cq(self.0.as_ptr(), 0);
        }
    }

    pub fn poll(&self) -> Option<Completion> {
        // SAFETY: the queue is valid, zeros are a valid completion, and the status's text is static.
        unsafe {
            let mut it: ibv_wc = zeroed();
            (ibv_poll_cq(self.0.as_ptr(), 1, &mut it) == 1).then(|| Completion {
                id: it.wr_id,
                pair: it.qp_num,
                len: it.byte_len as usize,
                immediate: (it.opcode == ibv_wc_opcode::IBV_WC_RECV_RDMA_WITH_IMM)
                    .then(|| u32::from_be(it.imm_data_invalidated_rkey_union.imm_data)),
                failure: (it.status != ibv_wc_status::IBV_WC_SUCCESS)
                    .then(|| CStr::from_ptr(ibv_wc_status_str(it.status)).to_string_lossy().into()),
            })
        }
    }
}

impl SharedQueue {
    pub fn post(&self, id: u64, into: Region<'static>, memory: &Pinned) -> io::Result<()> {
        let mut entry = memory.entry(into);
        let mut work = ibv_recv_wr { wr_id: id, next: null_mut(), sg_list: &mut entry, num_sge: 1 };
        // SAFETY: the queue is valid, and the NIC checks the bytes against their registration.
        done(unsafe { ibv_post_srq_recv(self.0.as_ptr(), &mut work, &mut null_mut()) })
    }
}

impl QueuePair {
    fn enter(
        &self,
        state: ibv_qp_state::Type,
        mask: ibv_qp_attr_mask,
        set: impl FnOnce(&mut ibv_qp_attr),
    ) -> io::Result<()> {
        // SAFETY: zeros are valid attributes.
        let mut attributes = ibv_qp_attr { qp_state: state, ..unsafe { zeroed() } };
        set(&mut attributes);
        // SAFETY: the pair is valid.
        done(unsafe {
            ibv_modify_qp(self.pair.as_ptr(), &mut attributes, (mask | ibv_qp_attr_mask::IBV_QP_STATE).0 as _)
        })
    }

    /// Enters the error state. Each outstanding work request then completes with an error.
    pub fn disconnect(&self) -> io::Result<()> {
        self.enter(ibv_qp_state::IBV_QPS_ERR, ibv_qp_attr_mask(0), |_| ())
    }

    pub fn post(&self, id: u64, work: Request, bytes: Region<'static>, memory: &Pinned) -> io::Result<()> {
        let mut entry = memory.entry(bytes);
        // SAFETY: zeros are a valid work request.
        let mut request = ibv_send_wr {
            wr_id: id,
            sg_list: &mut entry,
            num_sge: (!bytes.is_empty()).into(),
            opcode: ibv_wr_opcode::IBV_WR_SEND,
            ..unsafe { zeroed() }
        };
        match work {
            Request::Send if bytes.len() <= self.inline => request.send_flags = ibv_send_flags::IBV_SEND_INLINE.0,
            Request::Send => {}
            Request::SendTo(&Destination(ah, remote_qpn)) => {
                request.wr.ud = ud_t { ah: ah.as_ptr(), remote_qpn, remote_qkey: QKEY }
            }
            Request::Read(target) | Request::Write(target) | Request::WriteWith(target, _) => {
                request.wr.rdma = rdma_t { remote_addr: target.address, rkey: target.rkey };
                request.opcode = match work {
                    Request::Read(_) => ibv_wr_opcode::IBV_WR_RDMA_READ,
                    Request::WriteWith(_, immediate) => {
                        request.imm_data_invalidated_rkey_union.imm_data = immediate.to_be();
                        ibv_wr_opcode::IBV_WR_RDMA_WRITE_WITH_IMM
                    }
                    _ => ibv_wr_opcode::IBV_WR_RDMA_WRITE,
                };
            }
            Request::Atomic(Target { address: remote_addr, rkey }, atomic) => {
                let (opcode, compare_add, swap) = match atomic {
                    Atomic::Add(value) => (ibv_wr_opcode::IBV_WR_ATOMIC_FETCH_AND_ADD, value, 0),
                    Atomic::CompareSwap { compare, new } => (ibv_wr_opcode::IBV_WR_ATOMIC_CMP_AND_SWP, compare, new),
                };
                request.opcode = opcode;
                request.wr.atomic = atomic_t { remote_addr, compare_add, swap, rkey };
            }
        }
        // SAFETY: the pair is valid, and the NIC checks the bytes against their registration.
        done(unsafe { ibv_post_send(self.pair.as_ptr(), &mut request, &mut null_mut()) })
    }
}
