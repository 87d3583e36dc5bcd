//! The host's RDMA ports, what each can do, and whether it can serve.

use std::ffi::CStr;
use std::io;
use std::mem::zeroed;
use std::ptr::NonNull;
use std::sync::OnceLock;

use rdma_mummy_sys::*;
use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::transport::interface::Atomics;
use crate::transport::net::{Device, number_at};

/// From `enum ibv_gid_type`, the link layer of RoCE, and `IBV_QPF_GRH_REQUIRED`.
const ROCE_V2: u32 = 2;
const ETHERNET: u8 = 2;
const GRH_REQUIRED: u8 = 1;
/// The bit of a partition key that makes a full member.
const FULL_MEMBER: u16 = 0x8000;
/// More reads in flight on one connection gain nothing.
const MAX_READS: i32 = 16;
/// The traffic class on RoCE v2, as in UCX: DSCP 26, which switches are usually set up not to drop, and ECN.
const LOSSLESS: u8 = 106;

pub fn made<T>(pointer: *mut T) -> io::Result<NonNull<T>> {
    NonNull::new(pointer).ok_or_else(io::Error::last_os_error)
}

pub fn done(code: i32) -> io::Result<()> {
    match code {
        0 => Ok(()),
        ..0 => Err(io::Error::last_os_error()),
        _ => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Where a port is on its fabric, and what its peers must know of it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Address {
    pub gid: u128,
    pub lid: u16,
    /// The MTU, as `enum ibv_mtu`.
    pub mtu: u32,
    /// Whether packets need a global header even within a subnet, as those of a virtual function do.
    pub is_global: bool,
    /// How many reads and atomics it serves at once on one connection.
    pub reads: u8,
}

/// The attributes that a port reports.
#[derive(Clone, Default)]
pub struct PortInfo {
    pub name: String,
    pub number: u8,
    is_active: bool,
    is_iwarp: bool,
    pub is_roce: bool,
    address: Address,
    /// The index, the type and the value of each GID.
    gids: Vec<(u8, u32, u128)>,
    partitions: Vec<u16>,
    pub atomics: Atomics,
    pub max_message: u32,
    /// The most receives in a shared queue, and the most reads that one connection starts at once.
    pub max_receives: usize,
    pub max_reads: u8,
    pub max_pairs: usize,
    /// In megabits a second.
    pub speed: u32,
    /// The LID of its subnet manager.
    manager: u16,
}

/// How a port is used.
#[derive(Clone, Copy)]
pub struct Path {
    pub address: Address,
    pub gid_index: u8,
    pub partition_index: u16,
    pub service_level: u8,
    pub traffic_class: u8,
}

/// One port of an open device.
#[derive(Clone)]
pub struct Port {
    pub(super) context: NonNull<ibv_context>,
    pub info: PortInfo,
}

// SAFETY: any thread may use a context of libibverbs, and none is ever closed.
unsafe impl Send for Port {}
// SAFETY: see `Send`.
unsafe impl Sync for Port {}

/// The megabits a second of a port, from the bits that verbs has for its number of lanes and for their rate.
fn speed(width: u8, rate: u8) -> u32 {
    let by_bit = |bits: u8, values: &[u32]| values.get(bits.trailing_zeros() as usize).copied().unwrap_or(0);
    by_bit(width, &[1, 4, 8, 12, 2]) * by_bit(rate, &[2000, 4000, 8000, 10_000, 14_000, 25_000, 50_000, 100_000])
}

impl PortInfo {
    pub fn kind(&self) -> &'static str {
        if self.is_roce { "RoCE" } else { "InfiniBand" }
    }

    /// Chooses how to use the port, or fails with the reason why it cannot be used.
    pub fn path(&self, settings: &Settings) -> Result<Path, String> {
        let require = |holds: bool, why: &str| if holds { Ok(()) } else { Err(why.to_owned()) };
        require(self.is_active, "it is down")?;
        require(!self.is_iwarp, "iWARP has no datagrams")?;
        require(self.max_receives > 0, "it has no shared receive queues")?;
        require(self.max_reads > 0 && self.address.reads > 0, "it has no RDMA reads on reliable connections")?;
        let service_level = settings.service_level.0.unwrap_or(0);
        require(service_level < 16, "UCX_IB_SL is above 15")?;
        // Fabrics are usually set up to route RoCE v2 over IPv4. On InfiniBand only the first GID is used.
        let merit = |&&(_, kind, gid): &&(u8, u32, u128)| (kind != ROCE_V2, gid >> 32 != 0xffff, gid >> 112 == 0xfe80);
        let (gid_index, kind, gid) = match settings.gid_index.0 {
            Some(index) => *self
                .gids
                .iter()
                .find(|it| it.0 == index)
                .ok_or(format!("it has no GID at UCX_IB_GID_INDEX={index}"))?,
            None if self.is_roce => *self.gids.iter().min_by_key(merit).ok_or("it has no GID")?,
            None => self.gids.first().copied().unwrap_or_default(),
        };
        let find = |wanted: &dyn Fn(u16) -> bool| {
            self.partitions.iter().position(|&key| key & !FULL_MEMBER != 0 && wanted(key))
        };
        let partition = match settings.partition.0 {
            Some(key) => {
                find(&|it| it == key | FULL_MEMBER).ok_or(format!("it is no full member of UCX_IB_PKEY={key:#x}"))?
            }
            None => find(&|it| it & FULL_MEMBER != 0).unwrap_or(0),
        };
        let address = Address { gid, ..self.address };
        let traffic_class =
            settings.traffic_class.0.unwrap_or(if self.is_roce && kind == ROCE_V2 { LOSSLESS } else { 0 });
        Ok(Path { address, gid_index, partition_index: partition as u16, service_level, traffic_class })
    }
}

/// # Safety
/// `context` is open, and `limits` are its device's.
unsafe fn query(context: NonNull<ibv_context>, limits: &ibv_device_attr, number: u8) -> io::Result<PortInfo> {
    // SAFETY: each query fills a structure of its own type, for which zeros are valid.
    unsafe {
        let (context, device, mut state) = (context.as_ptr(), context.as_ref().device, zeroed::<ibv_port_attr>());
        done(ibv_query_port(context, number, &mut state))?;
        let gid = |index: u32| {
            let mut entry: ibv_gid_entry = zeroed();
            let found = ibv_query_gid_ex(context, number.into(), index, &mut entry, 0) == 0;
            found.then_some((index as u8, entry.gid_type, u128::from_be_bytes(entry.gid.raw)))
        };
        let partition = |index: u16| {
            let mut key = 0;
            if ibv_query_pkey(context, number, index.into(), &mut key) == 0 { u16::from_be(key) } else { 0 }
        };
        let (is_roce, reads) = (state.link_layer == ETHERNET, limits.max_qp_rd_atom.clamp(0, MAX_READS) as u8);
        let is_global = is_roce || state.flags & GRH_REQUIRED != 0;
        Ok(PortInfo {
            name: format!("{}:{number}", CStr::from_ptr(ibv_get_device_name(device)).to_string_lossy()),
            number,
            is_active: state.state == ibv_port_state::IBV_PORT_ACTIVE,
            is_iwarp: (*device).transport_type == ibv_transport_type::IBV_TRANSPORT_IWARP,
            is_roce,
            address: Address { gid: 0, lid: state.lid, mtu: state.active_mtu, is_global, reads },
            gids: (0..state.gid_tbl_len.min(256) as u32).filter_map(gid).collect(),
            partitions: (0..state.pkey_tbl_len).map(partition).collect(),
            atomics: match limits.atomic_cap {
                ibv_atomic_cap::IBV_ATOMIC_HCA => Atomics::EachOther,
                ibv_atomic_cap::IBV_ATOMIC_GLOB => Atomics::Cpu,
                _ => Atomics::None,
            },
            max_message: state.max_msg_sz,
            max_receives: if limits.max_srq > 0 { limits.max_srq_wr.max(0) as usize } else { 0 },
            max_reads: limits.max_qp_init_rd_atom.clamp(0, MAX_READS) as u8,
            max_pairs: limits.max_qp.max(0) as usize,
            speed: speed(state.active_width, state.active_speed),
            manager: state.sm_lid,
        })
    }
}

/// Opens all devices. A device or a port that does not answer is left out.
fn open_all() -> io::Result<Vec<Port>> {
    let (mut count, mut ports) = (0, Vec::new());
    // SAFETY: the list has `count` devices until it is freed, and zeros are valid limits.
    unsafe {
        let list = made(ibv_get_device_list(&mut count))?;
        for &device in std::slice::from_raw_parts(list.as_ptr(), count as usize) {
            let mut limits = zeroed::<ibv_device_attr>();
            let opened = made(ibv_open_device(device)).ok();
            let Some(context) = opened.filter(|it| ibv_query_device(it.as_ptr(), &mut limits) == 0) else { continue };
            let info = (1..=limits.phys_port_cnt).filter_map(|number| query(context, &limits, number).ok());
            ports.extend(info.map(|info| Port { context, info }));
        }
        ibv_free_device_list(list.as_ptr());
    }
    Ok(ports)
}

/// The host's ports. Opening a device is slow, so each is opened once.
pub fn ports() -> Result<Vec<Port>, String> {
    static PORTS: OnceLock<Result<Vec<Port>, String>> = OnceLock::new();
    let ports = PORTS.get_or_init(|| match open_all() {
        Ok(ports) if ports.is_empty() => Err("there is no RDMA device".into()),
        ports => ports.map_err(|cause| format!("libibverbs or its kernel support is missing ({cause})")),
    });
    ports.clone()
}

pub fn devices(settings: &Settings) -> Result<Vec<Device>, String> {
    let device = |Port { info, .. }: Port| {
        let describe = |path: Path| {
            let (kind, mtu) = (info.kind(), 128 << path.address.mtu);
            let atomics = ["none", "HCA", "GLOB"][info.atomics as usize];
            format!(
                "{kind}; {} Gb/s; MTU {mtu}; GID {}; messages of {} bytes; NIC atomics {atomics}",
                info.speed / 1000,
                path.gid_index,
                info.max_message
            )
        };
        let device = info.name.rsplit_once(':').unwrap_or_default().0;
        let numa_node = number_at(&format!("class/infiniband/{device}/device/numa_node"));
        // On RoCE, addresses that differ only in their last byte are taken to share a subnet.
        let subnet = |Path { address: Address { gid, .. }, .. }| {
            if info.is_roce { gid >> 8 } else { gid >> 64 << 64 | u128::from(info.manager) }
        };
        let path = info.path(settings);
        Device {
            subnet: path.clone().ok().map(subnet),
            state: path.map(describe),
            name: info.name.clone(),
            numa_node,
            speed: info.speed,
        }
    };
    Ok(ports()?.into_iter().map(device).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port() -> PortInfo {
        PortInfo {
            is_active: true,
            is_roce: true,
            address: Address { reads: 16, ..Address::default() },
            gids: vec![(0, 1, 0xfe80 << 112), (1, ROCE_V2, 0xfe80 << 112), (3, ROCE_V2, 0xffff << 32 | 9)],
            partitions: vec![0x7fff, 0x8000, 0x8012, 0x8034],
            max_receives: 100,
            max_reads: 16,
            ..PortInfo::default()
        }
    }

    fn path(port: PortInfo, variables: &[(&str, &str)]) -> Result<[u16; 4], String> {
        let variables: Vec<_> =
            variables.iter().map(|&(name, value)| (format!("UCX_IB_{name}"), value.into())).collect();
        let path = port.path(&Settings::read(&variables).unwrap())?;
        Ok([path.gid_index.into(), path.partition_index, path.service_level.into(), path.traffic_class.into()])
    }

    #[test]
    fn the_variables_of_ucx_choose_the_path() {
        assert_eq!(path(port(), &[]), Ok([3, 2, 0, 106]));
        assert_eq!(path(port(), &[("GID_INDEX", "0")]), Ok([0, 2, 0, 0]));
        let all = [("GID_INDEX", "1"), ("PKEY", "0x34"), ("SL", "5"), ("TRAFFIC_CLASS", "96")];
        assert_eq!(path(port(), &all), Ok([1, 3, 5, 96]));
        for (name, value) in [("GID_INDEX", "2"), ("PKEY", "0x7FFF"), ("SL", "16")] {
            assert!(path(port(), &[(name, value)]).unwrap_err().contains(name));
        }
    }

    #[test]
    fn a_ports_speed_is_its_lanes_times_their_rate() {
        assert_eq!(
            [(1, 32), (2, 64), (16, 128), (0, 0)].map(|(width, rate)| speed(width, rate)),
            [25_000, 200_000, 200_000, 0]
        );
    }

    #[test]
    fn a_port_that_lacks_an_ability_cannot_serve() {
        let lacking = [
            (PortInfo { is_iwarp: true, ..port() }, "iWARP"),
            (PortInfo { max_receives: 0, ..port() }, "shared receive"),
            (PortInfo { max_reads: 0, ..port() }, "reads"),
            (PortInfo { gids: Vec::new(), ..port() }, "GID"),
        ];
        lacking.into_iter().for_each(|(port, why)| assert!(path(port, &[]).unwrap_err().contains(why)));
    }
}
