//! What the options, the variables and the site's defaults make of a plan.

use std::collections::HashSet;

use super::table::{self, Effect};
use super::{Request, Surroundings, parse};
use crate::failure::Result;
use crate::launch::placement::{Binding, Distribution, MemoryPolicy};
use crate::launch::plan::{Plan, Readers, Tolerance};
use crate::launch::starter::Kind;
use crate::launch::tests::{file_of, plan};
use crate::launch::topology::Level;

fn within(defaults: &str, variables: &[(&str, &str)], line: &str) -> Result<Box<Plan>> {
    let (_open, path) = file_of(defaults.as_bytes());
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let words: Vec<_> = line.split_whitespace().chain(["program"]).map(Into::into).collect();
    match parse(&words, &Surroundings { variables, defaults: Some(path.into()) })? {
        Request::Run(plan) => Ok(plan),
        _ => panic!("it is a job"),
    }
}

fn set(plan: &Plan, app: usize, name: &str) -> Option<String> {
    let mut all = plan.spec.environment.set.iter().chain(&plan.spec.apps[app].environment.set);
    all.rfind(|(key, _)| key == name).map(|(_, value)| value.to_string_lossy().into())
}

#[test]
fn every_option_is_declared_once_and_is_obeyed_or_named() {
    let mut seen = HashSet::new();
    for declaration in table::all() {
        for name in declaration.names.split(' ') {
            assert!(seen.insert(name), "{name}");
            let line = format!("--{name}{}", " 1".repeat(declaration.values.split_whitespace().count()));
            match (&declaration.effect, plan(&line)) {
                (Effect::Refusal, outcome) => {
                    assert!(outcome.unwrap_err().message.starts_with(&format!("--{name} is not")))
                }
                (Effect::Warning, outcome) => assert!(outcome.unwrap().warnings[0].contains(name)),
                (Effect::Nothing, outcome) => assert!(outcome.unwrap().warnings.is_empty()),
                (_, Err(failure)) => assert!(!failure.message.contains("unknown"), "{line}"),
                _ => {}
            }
        }
    }
    assert!(plan("--hostfiel a").unwrap_err().message.contains("Did you mean -hostfile?"));
    assert!(plan("--oversubscribe=0").unwrap_err().message.contains("takes no value"));
}

#[test]
fn mca_pairs_become_settings_or_one_warning() {
    let transports = |line| set(&plan(line).unwrap(), 0, "UCX_TLS");
    assert_eq!(transports("--mca btl self,vader,tcp").unwrap(), "sm,tcp");
    assert_eq!(transports("--mca btl ^tcp,openib").unwrap(), "^tcp");
    assert_eq!(transports("-x UCX_TLS=rc --mca btl tcp").unwrap(), "rc");
    assert_eq!(transports("--mca btl ^openib"), None);
    assert_eq!(transports("--mca btl ^vader,tcp --mca pml ucx"), None);
    let ports = plan("--mca btl_tcp_port_min_v4 5000 --mca btl_tcp_port_range_v4 10").unwrap();
    assert_eq!(set(&ports, 0, "MPIR_CVAR_CH3_PORT_RANGE").unwrap(), "5000:5009");
    let warnings = plan("--mca a 1 --mca btl tcp --prtemca b 2").unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.ends_with(": a, b")));
}

#[test]
fn the_command_line_outranks_variables_and_they_the_defaults() {
    let defaults = "# the site's\r\n-map-by node\n\t-bind-to socket -genv A site # why\n--mca btl tcp\n";
    let site = within(defaults, &[], "").unwrap();
    assert_eq!(site.spec.placement.distribution, Distribution::Cyclic);
    assert_eq!([set(&site, 0, "A").unwrap(), set(&site, 0, "UCX_TLS").unwrap()], ["site", "tcp"]);
    let variables = [("A", "own"), ("PRTE_MCA_hwloc_default_binding_policy", "core"), ("OMPI_MCA_btl", "sm")];
    let user = within(defaults, &variables, "-map-by slot").unwrap();
    assert_eq!((set(&user, 0, "A"), set(&user, 0, "UCX_TLS").unwrap()), (None, "sm".into()));
    assert_eq!(user.spec.placement.distribution, Distribution::Block);
    assert_eq!(user.spec.placement.binding, Binding::Each(1, Level::Core));
    assert_eq!(within(defaults, &variables, "-bind-to none").unwrap().spec.placement.binding, Binding::None);
    assert_eq!(set(&within("", &[("OMPI_MCA_btl", "sm"), ("UCX_TLS", "rc")], "").unwrap(), 0, "UCX_TLS"), None);
    for (text, cause) in [("\n-hosts a", "line 2: for -hosts"), ("-bind-to gpu", "line 1: -bind-to"), ("ls", "`ls`")] {
        assert!(within(text, &[], "").unwrap_err().message.contains(cause), "{text}");
    }
}

#[test]
fn intels_and_hydras_variables_are_obeyed_or_named() {
    let binding = |variables: &[_], line| within("", variables, line).unwrap().spec.placement.binding;
    assert_eq!(binding(&[("I_MPI_PIN", "Off"), ("I_MPI_PIN_DOMAIN", "core")], ""), Binding::None);
    assert_eq!(binding(&[("OMP_NUM_THREADS", "4")], "-genv I_MPI_PIN_DOMAIN=omp"), Binding::Each(4, Level::Thread));
    assert_eq!(binding(&[("I_MPI_PIN_PROCESSOR_LIST", "3,0-1")], ""), Binding::Listed(vec![vec![3], vec![0], vec![1]]));
    let odd =
        [("I_MPI_PIN_DOMAIN", "[0x3]"), ("HYDRA_LAUNCHER", "pdsh"), ("I_MPI_ROOT", "/"), ("OMPI_MCA_opal_a", "1")];
    let warnings = within("", &odd, "").unwrap().warnings;
    assert!(matches!(&warnings[..], [a, b] if a.starts_with("HYDRA_LAUNCHER: ") && b.ends_with(": I_MPI_PIN_DOMAIN")));
    let batch = [("HYDRA_BOOTSTRAP", "slurm"), ("HYDRA_LAUNCHER_EXTRA_ARGS", "--external-launcher -o 'a b'")];
    let starter = within("", &batch, "-launcher-exec /bin/sh").unwrap().spec.starter;
    assert_eq!((starter.kind, starter.arguments), (Some(Kind::Slurm), vec!["-o".into(), "a b".into()]));
    assert!(within("", &[("MPIEXEC_TIMEOUT", "soon")], "").unwrap_err().message.starts_with("MPIEXEC_TIMEOUT"));
}

#[test]
fn lists_of_directives_are_read() {
    let routing = plan("--output TAG,timestamp,file=a%:nocopy").unwrap().spec.routing;
    assert_eq!((&*routing.label, routing.is_quiet), ("%d[1,%r]<%s>:", true));
    assert_eq!(routing.copies[1].as_deref(), Some("a%%.1.%R.err"));
    let it =
        plan("--display MAP,bind --runtime-options error-nonzero-status=0,timeout=3 -s 1-2 -membind bind:0").unwrap();
    assert!(it.displays.map && it.spec.placement.is_reported && it.timeout.is_some());
    assert_eq!((it.tolerance, it.readers), (Tolerance::Statuses, Readers::Listed(vec![1, 2])));
    assert_eq!(it.spec.placement.memory, Some(MemoryPolicy::Bind(vec![0])));
}

#[test]
fn later_programs_have_variables_of_their_own() {
    let it = within("", &[("MY_A", "1")], "-x MY_* -x B=0 -bind-to core one : -x B=1 -bind-to core two : -map-by node")
        .unwrap();
    assert_eq!([0, 1, 2].map(|app| set(&it, app, "B").unwrap() + &set(&it, app, "MY_A").unwrap()), ["01", "11", "01"]);
    assert!(matches!(&it.warnings[..], [only] if only.starts_with("-map-by holds")));
}

#[test]
fn application_files_are_read_as_people_write_them() {
    let programs = |text: &str| {
        let (_open, path) = file_of(text.as_bytes());
        let plan = plan(&format!("--app {} -n 1", path.display()))?;
        Result::Ok(format!("{:?} {:?} {:?}", plan.spec.apps, plan.layout.demands, plan.spec.environment))
    };
    let clean = programs("-genv A 1 -np 2 ocean a#1\n-np 3 air\n").unwrap();
    assert_eq!(programs("\u{feff}# all\r\n-genv A=1\r\n\r\n\t-np\t2 ocean a#1 : # first\r--np=3 air").unwrap(), clean);
    assert!(programs("-np 2 ocean\n\n-np\nair\n").unwrap_err().message.contains("line 3: -np needs a value"));
    assert!(programs("-np 2 ocean\n-np two air\n").unwrap_err().message.contains("line 2: -np needs a number"));
}
