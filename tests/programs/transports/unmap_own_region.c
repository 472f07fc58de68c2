/* No MPI program: it shows that a libfabric has the fault that btl ofi avoids, by crashing. Its shm endpoint has the
   given name, and sends to its own address. */
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    struct fi_av_attr av_attr = {0};
    struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};
    struct fi_cq_entry entry;
    fi_addr_t self;
    char byte;
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("shm");
    if (argc != 2 || fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info) ||
        fi_fabric(info->fabric_attr, &fabric, NULL) || fi_domain(fabric, info, &domain, NULL) ||
        fi_av_open(domain, &av_attr, &av, NULL) || fi_cq_open(domain, &cq_attr, &cq, NULL) ||
        fi_endpoint(domain, info, &ep, NULL) || fi_setname(&ep->fid, argv[1], strlen(argv[1]) + 1) ||
        fi_ep_bind(ep, &av->fid, 0) || fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV) || fi_enable(ep) ||
        fi_av_insert(av, argv[1], 1, &self, 0, NULL) != 1 || fi_recv(ep, &byte, 1, NULL, FI_ADDR_UNSPEC, &byte))
        return 2;
    while (fi_inject(ep, "x", 1, self) == -FI_EAGAIN) fi_cq_read(cq, &entry, 0);
    while (fi_cq_read(cq, &entry, 1) == -FI_EAGAIN) continue;
    puts("delivered");
    fflush(stdout);
    fi_av_remove(av, &self, 1, 0);
    fi_cq_read(cq, &entry, 1);
    return fi_close(&ep->fid) != 0;
}
