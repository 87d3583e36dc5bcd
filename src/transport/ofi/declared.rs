//! What we use of libfabric's headers, at version 1.17 of its interface. A function that we do not call is a `usize`.

use std::ffi::{c_char, c_int, c_void};

use crate::os::foreign::declarations;

pub const VERSION: u32 = 1 << 16 | 17;
/// The version that we ask for where the library has it. Below that, `efa` does without its device's RDMA.
pub const WANTED_VERSION: u32 = 1 << 16 | 18;

type Any = *mut c_void;
type Made<T> = *mut *mut T;

declarations! {
    constants {
        FI_RMA: u64 = 1 << 2;
        FI_TAGGED: u64 = 1 << 3;
        FI_ATOMIC: u64 = 1 << 4;
        FI_READ: u64 = 1 << 8;
        FI_WRITE: u64 = 1 << 9;
        FI_RECV: u64 = 1 << 10;
        FI_SEND: u64 = 1 << 11;
        FI_REMOTE_READ: u64 = 1 << 12;
        FI_REMOTE_WRITE: u64 = 1 << 13;
        FI_COMPLETION: u64 = 1 << 24;
        FI_DELIVERY_COMPLETE: u64 = 1 << 28;
        FI_HMEM: u64 = 1 << 47;
        FI_REMOTE_COMM: u64 = 1 << 52;
        FI_PROV_ATTR_ONLY: u64 = 1 << 54;
        FI_CONTEXT2: u64 = 1 << 52;
        FI_ASYNC_IOV: u64 = 1 << 57;
        FI_CONTEXT: u64 = 1 << 59;
        FI_ADDR_UNSPEC: u64 = u64::MAX;
        FI_MR_LOCAL: c_int = 1 << 2;
        FI_MR_VIRT_ADDR: c_int = 1 << 4;
        FI_MR_ALLOCATED: c_int = 1 << 5;
        FI_MR_PROV_KEY: c_int = 1 << 6;
        FI_MR_ENDPOINT: c_int = 1 << 9;
        FI_MR_HMEM: c_int = 1 << 10;
        FI_HMEM_CUDA: c_int = 1;
        FI_EP_RDM: c_int = 3;
        FI_THREAD_DOMAIN: c_int = 3;
        FI_PROGRESS_MANUAL: c_int = 2;
        FI_RM_ENABLED: c_int = 2;
        FI_BUS_PCI: c_int = 1;
        FI_LINK_DOWN: c_int = 1;
        FI_GETWAIT: c_int = 5;
        FI_ENABLE: c_int = 6;
        FI_WAIT_NONE: c_int = 0;
        FI_WAIT_FD: c_int = 3;
        FI_CQ_FORMAT_MSG: c_int = 2;
        FI_UINT64: c_int = 7;
        FI_SUM: c_int = 2;
        FI_CSWAP: c_int = 12;
        FI_EAGAIN: c_int = libc::EAGAIN;
        FI_ECANCELED: c_int = libc::ECANCELED;
        FI_EAVAIL: c_int = 259;
        FI_ENOKEY: c_int = 266;
    }

    prefix fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: Any, dest_addr: Any, handle: Any, tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr, nic: *mut fid_nic,
    }
    prefix fi_tx_attr { caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize, size: usize }
    prefix fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, total_buffered_recv: usize, size: usize,
    }
    prefix fi_ep_attr {
        r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize, msg_prefix_size: usize,
        max_order_raw_size: usize, max_order_war_size: usize, max_order_waw_size: usize, mem_tag_format: u64,
        tx_ctx_cnt: usize, rx_ctx_cnt: usize, auth_key_size: usize, auth_key: *mut u8,
    }
    prefix fi_domain_attr {
        domain: Any, name: *mut c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize,
    }
    prefix fi_fabric_attr { fabric: Any, name: *mut c_char, prov_name: *mut c_char }
    prefix fid_nic { fid: fid, device_attr: Any, bus_attr: *mut fi_bus_attr, link_attr: *mut fi_link_attr }
    prefix fi_bus_attr { bus_type: c_int, attr: fi_pci_attr }
    struct fi_pci_attr { domain_id: u16, bus_id: u8, device_id: u8, function_id: u8 }
    prefix fi_link_attr { address: Any, mtu: usize, speed: usize, state: c_int }

    struct fi_av_attr { r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: Any, map_addr: Any, flags: u64 }
    struct fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int, wait_set: Any,
    }
    struct fi_cq_msg_entry { op_context: Any, flags: u64, len: usize }
    prefix fi_cq_err_entry {
        op_context: Any, flags: u64, len: usize, buf: Any, data: u64, tag: u64, olen: usize, err: c_int,
        prov_errno: c_int, err_data: Any, err_data_size: usize,
    }
    prefix fi_mr_attr {
        mr_iov: *const libc::iovec, iov_count: usize, access: u64, offset: u64, requested_key: u64, context: Any,
        auth_key_size: usize, auth_key: Any, iface: c_int, device: u64,
    }
    struct fi_context2 { internal: [usize; 8] }
    struct fi_rma_iov { addr: u64, len: usize, key: u64 }
    struct fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *mut Any, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: Any, data: u64,
    }

    struct fid { fclass: usize, context: Any, ops: *const fi_ops }
    prefix fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    prefix fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    prefix fid_av { fid: fid, ops: *const fi_ops_av }
    prefix fid_cq { fid: fid, ops: *const fi_ops_cq }
    prefix fid_mr { fid: fid, mem_desc: Any, key: u64 }
    prefix fid_ep {
        fid: fid, ops: *const fi_ops_ep, cm: *const fi_ops_cm, msg: Any, rma: *const fi_ops_rma,
        tagged: *const fi_ops_tagged, atomic: *const fi_ops_atomic,
    }

    prefix fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Any) -> c_int,
    }
    prefix fi_ops_fabric {
        size: usize,
        domain: unsafe extern "C" fn(*mut fid_fabric, *mut fi_info, Made<fid_domain>, Any) -> c_int,
        passive_ep: usize, eq_open: usize, wait_open: usize,
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }
    prefix fi_ops_domain {
        size: usize,
        av_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_av_attr, Made<fid_av>, Any) -> c_int,
        cq_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_cq_attr, Made<fid_cq>, Any) -> c_int,
        endpoint: unsafe extern "C" fn(*mut fid_domain, *mut fi_info, Made<fid_ep>, Any) -> c_int,
    }
    prefix fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(*mut fid, Any, usize, u64, u64, u64, u64, Made<fid_mr>, Any) -> c_int,
        regv: usize,
        regattr: unsafe extern "C" fn(*mut fid, *const fi_mr_attr, u64, Made<fid_mr>) -> c_int,
    }
    prefix fi_ops_av { size: usize, insert: unsafe extern "C" fn(*mut fid_av, Any, usize, *mut u64, u64, Any) -> c_int }
    prefix fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: usize,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }
    prefix fi_ops_cm { size: usize, setname: usize, getname: unsafe extern "C" fn(*mut fid, Any, *mut usize) -> c_int }
    prefix fi_ops_ep { size: usize, cancel: unsafe extern "C" fn(*mut fid, Any) -> isize }
    prefix fi_ops_tagged {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, Any, usize, Any, u64, u64, u64, Any) -> isize,
        recvv: usize, recvmsg: usize,
        send: unsafe extern "C" fn(*mut fid_ep, Any, usize, Any, u64, u64, Any) -> isize,
        sendv: usize, sendmsg: usize,
        inject: unsafe extern "C" fn(*mut fid_ep, Any, usize, u64, u64) -> isize,
    }
    prefix fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_ep, Any, usize, Any, u64, u64, u64, Any) -> isize,
        readv: usize, readmsg: usize, write: usize, writev: usize,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    prefix fi_ops_atomic {
        size: usize, write: usize, writev: usize, writemsg: usize, inject: usize,
        readwrite: unsafe extern "C" fn(*mut fid_ep, Any, usize, Any, Any, Any, u64, u64, u64, c_int, c_int, Any) -> isize,
        readwritev: usize, readwritemsg: usize,
        compwrite:
            unsafe extern "C" fn(*mut fid_ep, Any, usize, Any, Any, Any, Any, Any, u64, u64, u64, c_int, c_int, Any) -> isize,
        compwritev: usize, compwritemsg: usize, writevalid: usize,
        readwritevalid: unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int,
        compwritevalid: unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int,
    }
}

#[test]
#[ignore = "`make test-headers` runs it, where libfabric's headers are installed"]
fn declarations_match_the_header() {
    let headers = ["rdma/fabric.h", "rdma/fi_cm.h", "rdma/fi_atomic.h", "rdma/fi_tagged.h", "rdma/fi_errno.h"];
    crate::os::foreign::tests::check_declarations("$(pkg-config --cflags libfabric)", &headers, assertions());
}
